# Example alert rules for Prometheus, on the file that METRICS_FILE names.
groups:
  - name: nodeward
    rules:
      - alert: NodewardFault
        expr: nodeward_fault{check!="start"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails the check {{ $labels.check }} {{ $labels.item }}"
      # One cause, such as a wrong Health row or a failed server.
      - alert: NodewardManyHostsSick
        expr: >
          count by (check) (count by (check, instance) (nodeward_fault{check!="start"}))
          > 2 > scalar(count(nodeward_sample_timestamp_seconds)) / 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} hosts fail the check {{ $labels.check }}; run nodeward doctor --cluster"
      - alert: NodewardStale
        expr: time() - nodeward_sample_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "nodewardd on {{ $labels.instance }} has stopped writing its metrics"
      # An SSD can take more work at 100%, so only hard disks count.
      - alert: NodewardDiskSaturated
        expr: nodeward_disk_busy_ratio{class="hdd"} > 0.9
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.disk }} on {{ $labels.instance }} has been full of work for half an hour"
