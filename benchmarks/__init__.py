"""Each module reproduces published figures: `python -m benchmarks.<name> --help`."""
