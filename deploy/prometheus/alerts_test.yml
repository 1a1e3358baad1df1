# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy line, a line that only counts, and a stopped belt raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="beltsort",instance="a"}', values: 1x30}
      - {series: 'beltsort_uptime_seconds{instance="a"}', values: 0+60x30}
      - {series: 'beltsort_parts_total{instance="a",label="nut"}', values: 0+100x30}
      - {series: 'beltsort_parts_total{instance="a",reason="unknown"}', values: 0+5x30}
      - {series: 'beltsort_frames_total{instance="a"}', values: 0+1800x30}
      - {series: 'beltsort_frames_dropped_total{instance="a"}', values: 0+1x30}
      - {series: 'beltsort_state{instance="b",state="counting"}', values: 1x30}
      - {series: 'beltsort_parts_total{instance="b",reason="unknown"}', values: 0+100x30}
      - {series: 'beltsort_parts_total{instance="c",reason="unknown"}', values: 7x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each trouble raises its own alert
    interval: 1m
    input_series:
      - {series: 'up{job="beltsort",instance="Down"}', values: 0x30}
      - {series: 'beltsort_fault{instance="Fault",fault="camera_lost",level="fault"}', values: 1x30}
      - {series: 'beltsort_fault{instance="Warning",fault="mqtt_down",level="warning"}', values: 1x30}
      - {series: 'beltsort_uptime_seconds{instance="Restarting"}', values: 0x24 50 5 50 5 50 5}
      - {series: 'beltsort_parts_total{instance="ManyRejects",label="nut"}', values: 0+60x30}
      - {series: 'beltsort_parts_total{instance="ManyRejects",reason="unknown"}', values: 0+40x30}
      - {series: 'beltsort_parts_total{instance="GatesTooLate",reason="too_late"}', values: 0+1x30}
      - {series: 'beltsort_frames_total{instance="DroppingFrames"}', values: 0+1800x30}
      - {series: 'beltsort_frames_dropped_total{instance="DroppingFrames"}', values: 0+90x30}
      - {series: 'beltsort_mqtt_backlog_records{instance="MqttBacklog"}', values: 200000x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BeltsortDown",instance="Down"}', value: 1}
          - {labels: '{alertname="BeltsortFault",instance="Fault"}', value: 1}
          - {labels: '{alertname="BeltsortWarning",instance="Warning"}', value: 1}
          - {labels: '{alertname="BeltsortRestarting",instance="Restarting"}', value: 1}
          - {labels: '{alertname="BeltsortManyRejects",instance="ManyRejects"}', value: 1}
          - {labels: '{alertname="BeltsortGatesTooLate",instance="GatesTooLate"}', value: 1}
          - {labels: '{alertname="BeltsortDroppingFrames",instance="DroppingFrames"}', value: 1}
          - {labels: '{alertname="BeltsortMqttBacklog",instance="MqttBacklog"}', value: 1}
