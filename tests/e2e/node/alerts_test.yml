rule_files: [../../../docs/examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'nodeward_fault{instance="a", check="disk", item="sda"}', values: 1x40}
      - {series: 'nodeward_fault{instance="b", check="start"}', values: 1x40}
      - {series: 'nodeward_sample_timestamp_seconds{instance="a"}', values: 0+60x40}
      - {series: 'nodeward_sample_timestamp_seconds{instance="b"}', values: 0x40}
      - {series: 'nodeward_disk_busy_ratio{instance="a", disk="sdb", class="hdd"}', values: 0.95x40}
      - {series: 'nodeward_disk_busy_ratio{instance="a", disk="nvme0n1", class="ssd"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 1m, alertname: NodewardFault, exp_alerts: []}
      - eval_time: 3m
        alertname: NodewardFault
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, check: disk, item: sda}
            exp_annotations: {summary: a fails the check disk sda}
      - eval_time: 15m
        alertname: NodewardStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: nodewardd on b has stopped writing its metrics}
      - {eval_time: 20m, alertname: NodewardDiskSaturated, exp_alerts: []}
      - eval_time: 35m
        alertname: NodewardDiskSaturated
        exp_alerts:
          - exp_labels: {severity: info, instance: a, disk: sdb, class: hdd}
            exp_annotations: {summary: sdb on a has been full of work for half an hour}
  - interval: 1m
    input_series:
      - {series: 'nodeward_sample_timestamp_seconds{instance="a"}', values: 0+60x10}
      - {series: 'nodeward_fault{instance="a", check="mount", item="/data"}', values: '1x10'}
      - {series: 'nodeward_sample_timestamp_seconds{instance="b"}', values: 0+60x10}
      - {series: 'nodeward_fault{instance="b", check="mount", item="/data"}', values: '1x10'}
      - {series: 'nodeward_sample_timestamp_seconds{instance="c"}', values: 0+60x10}
      - {series: 'nodeward_fault{instance="c", check="mount", item="/data"}', values: '_ _ _ _ _ 1x5'}
    alert_rule_test:
      - {eval_time: 4m, alertname: NodewardManyHostsSick, exp_alerts: []}
      - eval_time: 8m
        alertname: NodewardManyHostsSick
        exp_alerts:
          - exp_labels: {severity: critical, check: mount}
            exp_annotations: {summary: 3 hosts fail the check mount; run nodeward doctor --cluster}
