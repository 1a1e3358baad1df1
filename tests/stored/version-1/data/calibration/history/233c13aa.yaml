# Written by `beltsort calibrate`. A key set in the config wins over this file.
version: 1
frame_size: [384, 160]
roi: [0, 4, 384, 152]
direction: right
