"""What `calibrate`, `check` and `record` do: they join the config to the measurements in `calibration`."""
