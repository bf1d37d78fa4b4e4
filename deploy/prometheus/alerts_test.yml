# promtool test rules alerts_test.yml
# Each case has an hour of samples, and lists all the alerts that fire at its end.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: NodeDown
    interval: 1m
    input_series:
      - {series: 'up{job="octrail",instance="a"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailNodeDown"}', value: 1}]

  - name: GroupHasNoLeader
    interval: 1m
    input_series:
      - {series: 'octrail_replica_leads{job="octrail",instance="a",group="1"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailGroupHasNoLeader"}', value: 1}]

  - name: GroupLacksVoters
    interval: 1m
    input_series:
      - {series: 'octrail_group_voters_missing{job="octrail",instance="a",group="1"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailGroupLacksVoters"}', value: 1}]

  - name: ReplicaLags
    interval: 1m
    input_series:
      - {series: 'octrail_group_lag_seconds{job="octrail",instance="a",group="1",follower="b"}', values: 0+10x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailReplicaLags"}', value: 1}]

  - name: FrequentElections
    interval: 1m
    input_series:
      - {series: 'octrail_replica_term{job="octrail",instance="a",group="1"}', values: 1+1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailFrequentElections"}', value: 1}]

  - name: DiskFull
    interval: 1m
    input_series:
      - {series: 'octrail_disk_full{job="octrail",instance="a"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailDiskFull"}', value: 1}]

  - name: DiskFillsUp
    interval: 1m
    input_series:
      - {series: 'octrail_disk_free_bytes{job="octrail",instance="a"}', values: 300-1x60}
      - {series: 'octrail_disk_size_bytes{job="octrail",instance="a"}', values: 1000x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailDiskFillsUp"}', value: 1}]

  - name: DamageNotRepaired
    interval: 1m
    input_series:
      - {series: 'octrail_replica_damaged_trees{job="octrail",instance="a",group="1"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailDamageNotRepaired"}', value: 1}]

  - name: WritesMayBeLost
    interval: 1m
    input_series:
      - {series: 'octrail_possible_losses{job="octrail",instance="a"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailWritesMayBeLost"}', value: 1}]

  - name: WritesStall
    interval: 1m
    input_series:
      - {series: 'octrail_write_stall_seconds_total{job="octrail",instance="a"}', values: 0+30x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailWritesStall"}', value: 1}]

  - name: WritesAreSlow
    interval: 1m
    input_series:
      - {series: 'octrail_write_duration_seconds_bucket{job="octrail",instance="a",le="2.5"}', values: 0+90x60}
      - {series: 'octrail_write_duration_seconds_bucket{job="octrail",instance="a",le="10"}', values: 0+100x60}
      - {series: 'octrail_write_duration_seconds_bucket{job="octrail",instance="a",le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailWritesAreSlow"}', value: 1}]

  - name: CallsFail
    interval: 1m
    input_series:
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="OK"}', values: 0+90x60}
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="Unavailable"}', values: 0+10x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailCallsFail"}', value: 1}]

  - name: CallsAreRefused
    interval: 1m
    input_series:
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="OK"}', values: 0+90x60}
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="ResourceExhausted"}', values: 0+10x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailCallsAreRefused"}', value: 1}]

  - name: PointsAreRejected
    interval: 1m
    input_series:
      - {series: 'octrail_points_rejected_total{job="octrail",instance="a",reason="in_future"}', values: 0+5x60}
      - {series: 'octrail_points_written_total{job="octrail",instance="a"}', values: 0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailPointsAreRejected"}', value: 1}]

  - name: WritesAreSkewed
    interval: 1m
    input_series:
      - {series: 'octrail_skew_ratio{job="octrail",instance="a",load="writes"}', values: 2x60}
      - {series: 'octrail_points_written_total{job="octrail",instance="a"}', values: 0+1200000x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailWritesAreSkewed"}', value: 1}]

  - name: TransfersFail
    interval: 1m
    input_series:
      - {series: 'octrail_transfers_total{job="octrail",instance="a",outcome="undone"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailTransfersFail"}', value: 1}]

  - name: MemoryIsHigh
    interval: 1m
    input_series:
      - {series: 'process_resident_memory_bytes{job="octrail",instance="a"}', values: 140x60}
      - {series: 'octrail_memory_budget_bytes{job="octrail",instance="a"}', values: 100x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailMemoryIsHigh"}', value: 1}]

  - name: CertificateExpires
    interval: 1m
    input_series:
      - {series: 'octrail_certificate_expiry_timestamp_seconds{job="octrail",instance="a"}', values: 2000000x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="OctrailCertificateExpires"}', value: 1}]

  - name: a busy cluster, one of whose nodes is being restarted
    interval: 1m
    input_series:
      - {series: 'up{job="octrail",instance="a"}', values: 1x59 0}
      - {series: 'octrail_replica_leads{job="octrail",instance="a",group="1"}', values: 0x60}
      - {series: 'octrail_replica_leads{job="octrail",instance="b",group="1"}', values: 1x60}
      - {series: 'octrail_group_voters_missing{job="octrail",instance="a",group="1"}', values: 0x57 1 1 1}
      - {series: 'octrail_group_lag_seconds{job="octrail",instance="a",group="1",follower="b"}', values: 0x57 0 60 120}
      - {series: 'octrail_replica_term{job="octrail",instance="a",group="1"}', values: 1x57 2 2 3}
      - {series: 'octrail_disk_full{job="octrail",instance="a"}', values: 0x60}
      - {series: 'octrail_disk_free_bytes{job="octrail",instance="a"}', values: 300x60}
      - {series: 'octrail_disk_size_bytes{job="octrail",instance="a"}', values: 1000x60}
      - {series: 'octrail_replica_damaged_trees{job="octrail",instance="a",group="1"}', values: 0x59 1}
      - {series: 'octrail_possible_losses{job="octrail",instance="a"}', values: 0x60}
      - {series: 'octrail_write_stall_seconds_total{job="octrail",instance="a"}', values: 0+1x60}
      - {series: 'octrail_write_duration_seconds_bucket{job="octrail",instance="a",le="2.5"}', values: 0+999x60}
      - {series: 'octrail_write_duration_seconds_bucket{job="octrail",instance="a",le="+Inf"}', values: 0+1000x60}
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="OK"}', values: 0+90x60}
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="NotFound"}', values: 0+50x60}
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="Unavailable"}', values: 0+1x60}
      - {series: 'octrail_calls_total{job="octrail",instance="a",code="ResourceExhausted"}', values: 0+1x60}
      - {series: 'octrail_points_rejected_total{job="octrail",instance="a",reason="in_future"}', values: 0+5x60}
      - {series: 'octrail_points_written_total{job="octrail",instance="a"}', values: 0+1200000x60}
      - {series: 'octrail_skew_ratio{job="octrail",instance="a",load="writes"}', values: 1.2x60}
      - {series: 'octrail_transfers_total{job="octrail",instance="a",outcome="undone"}', values: 0x57 1 1 1}
      - {series: 'process_resident_memory_bytes{job="octrail",instance="a"}', values: 100x60}
      - {series: 'octrail_memory_budget_bytes{job="octrail",instance="a"}', values: 100x60}
      - {series: 'octrail_certificate_expiry_timestamp_seconds{job="octrail",instance="a"}', values: 60000000x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: []
