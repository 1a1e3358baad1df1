camera: {source: shift.avi}
web: {listen: null}
inspection:
  screw: [template, scratch]
  coin: [template, morphology]
sorter:
  port: sorter
  settle_s: 0
  gates:
    - {name: screws, takes: [screw], distance_mm: 300}
    - {name: coins, takes: [coin], distance_mm: 400}
recipes:
  detector:
    classifier: {backend: yolo, deep: {steps: 1500}}
    inspection: {}
