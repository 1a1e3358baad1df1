# Written by `beltsort demo`, which replaces this file and data/ each time.
# To experiment, copy the folder, edit this file and run there: beltsort run
camera:
  source: sim
sim:
  # One part in seven is of a kind that was never taught.
  kinds: [screw, screw, screw, nut, nut, nut, key, key, key, coin, coin, coin, washer-m12, bolt]
  defective: 0.12
  belt: green
  speed_mm_s: 290
  in_view: 7
  single_file_mm: 22
  parts: 70
inspection:
  screw: {checks: [template], false_reject_rate: 0.02}
  nut: {checks: [template], false_reject_rate: 0.02}
  key: {checks: [template], false_reject_rate: 0.02}
  coin: {checks: [template], false_reject_rate: 0.02}
sorter:
  port: sim
  end_takes: [reject]
  gates:
    - {name: screws, takes: [screw], distance_mm: 200, reach_mm: 12}
    - {name: nuts, takes: [nut], distance_mm: 260, reach_mm: 12}
    - {name: keys, takes: [key], distance_mm: 320, reach_mm: 12}
    - {name: coins, takes: [coin], distance_mm: 380, reach_mm: 12}
