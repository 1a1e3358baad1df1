# Written by `beltsort calibrate`. A key set in the config wins over this file.
version: 1
frame_size: [384, 160]
roi: [0, 4, 384, 152]
direction: right
mm_per_px: 0.4986
gates:
  screws:
    travel: {configured_mm: 300.0, view: ba4d3da9, datum_px: 192.0, mm_per_px: 0.4986,
      travel_px: 660.09}
  coins: {extra_lead_ms: 13.9}
