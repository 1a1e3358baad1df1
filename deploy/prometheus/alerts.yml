# Alert rules for a scrape job named beltsort. Add this file to rule_files in prometheus.yml.
groups:
  - name: beltsort
    rules:
      - alert: BeltsortDown
        expr: up{job="beltsort"} == 0 or beltsort_loop_age_seconds > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not running. Look at its service and its network."

      - alert: BeltsortFault
        expr: beltsort_fault{level="fault"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} passes no part: {{ $labels.fault }}. Its page gives the remedy."

      - alert: BeltsortWarning
        expr: beltsort_fault{level="warning"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sorts on, but warns of {{ $labels.fault }}. Its page gives the remedy."

      - alert: BeltsortRestarting
        expr: resets(beltsort_uptime_seconds[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. Read its log."

      - alert: BeltsortManyRejects
        expr: |
          (
            sum without (label, reason, gate) (increase(beltsort_parts_total{reason!=""}[10m])) > 20
          ) / sum without (label, reason, gate) (increase(beltsort_parts_total[10m])) > 0.2
          unless on (instance) beltsort_state{state="counting"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects {{ $value | humanizePercentage }} of its parts. Its page shows why."

      - alert: BeltsortGatesTooLate
        expr: sum without (label, reason, gate) (increase(beltsort_parts_total{reason="too_late"}[10m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} decides too late for its gates. Slow the belt, or run beltsort check."

      - alert: BeltsortDroppingFrames
        expr: rate(beltsort_frames_dropped_total[5m]) > 0.01 * rate(beltsort_frames_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops over 1% of its frames. Check its camera's cable and its load."

      - alert: BeltsortMqttBacklog
        expr: beltsort_mqtt_backlog_records > 100000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds many records for the MQTT broker, and its journal is bounded."
