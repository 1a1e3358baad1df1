# beltsort. Every key is optional; docs/config.md lists them all.
# Relative paths start from this file's folder.
# `beltsort calibrate` measures the keys marked "measured". Setting one here overrides it.

data_dir: data                # samples, models, calibration, journal

camera:
  source: usb:0               # usb:N, /dev/v4l/by-id/..., genicam:SERIAL, picamera:N, sim, a video, a folder
  # producer: /opt/vendor/producer.cti   # GenICam; default: GENICAM_GENTL64_PATH
  # roi: [0, 40, 960, 430]    # measured: x, y, width, height in frame pixels

belt:
  # direction: right          # measured: left, right, up or down
  # mm_per_px: 0.25           # measured
  # datum_px: 480             # the line that gate distances start from; default: the middle of the frame

segmentation:
  method: belt                # or mog2
  # min_area_px: 400          # the smallest part; default: a square 1/50 of the view wide

classifier:
  backend: svm                # or knn, bayes, cnn, cnn-svm, yolo, hybrid, faster-rcnn
  # strictness: 0.5           # 0 to 1: higher rejects more good parts, and lets fewer wrong ones by

inspection:
  # screw: [template]         # for each label: template, morphology, scratch

sorter:                       # with no gates, the line only counts
  protocol: text              # the sketch in deploy/firmware/gates; or native, modbus, lcus, numato
  # port: /dev/serial/by-id/usb-Arduino_Uno-if00
  # baud: 115200
  end_takes: [reject]         # what may run off the end of the belt
  # gates:
  #   - name: nuts
  #     takes: [nut]          # labels, or reject
  #     distance_mm: 300      # from the datum line, downstream
  #     pulse_ms: 20
  #     lead_ms: 10           # opens this long before the part's centre arrives; default: half the pulse
  #     reach_mm: 20          # the length of belt that the gate sweeps
  #     output: 1             # the sketch's first pin, the relay or the coil

web:
  listen: 127.0.0.1:8080      # the operator's page
