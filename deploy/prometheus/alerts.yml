# Each alert has an entry in the runbook, and a case in alerts_test.yml. A cluster is a job.
groups:
  - name: octrail
    rules:
      - alert: OctrailNodeDown
        expr: up{job="octrail"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          runbook: docs/monitoring.md#octrailnodedown

      - alert: OctrailGroupHasNoLeader
        expr: max by (job, group) (octrail_replica_leads) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.group }} has no leader, so writes and queries that meet it fail."
          runbook: docs/monitoring.md#octrailgrouphasnoleader

      - alert: OctrailGroupLacksVoters
        expr: max by (job, group) (octrail_group_voters_missing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value }} short of its caught-up replicas."
          runbook: docs/monitoring.md#octrailgrouplacksvoters

      - alert: OctrailReplicaLags
        expr: max by (job, follower) (octrail_group_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.follower }} is {{ $value | humanizeDuration }} behind a leader."
          runbook: docs/monitoring.md#octrailreplicalags

      - alert: OctrailFrequentElections
        expr: max by (job, group) (delta(octrail_replica_term[15m])) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} keeps electing leaders."
          runbook: docs/monitoring.md#octrailfrequentelections

      - alert: OctrailDiskFull
        expr: octrail_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} has no room for new points."
          runbook: docs/monitoring.md#octraildiskfull

      - alert: OctrailDiskFillsUp
        expr: |
          octrail_disk_free_bytes / octrail_disk_size_bytes < 0.1
          or octrail_disk_free_bytes / octrail_disk_size_bytes < 0.4 and predict_linear(octrail_disk_free_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full, or will be within a day."
          runbook: docs/monitoring.md#octraildiskfillsup

      - alert: OctrailDamageNotRepaired
        expr: octrail_replica_damaged_trees > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has damaged tables in group {{ $labels.group }}."
          runbook: docs/monitoring.md#octraildamagenotrepaired

      - alert: OctrailWritesMayBeLost
        expr: octrail_possible_losses > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cut a damaged end from a log, and no leader has replaced it."
          runbook: docs/monitoring.md#octrailwritesmaybelost

      - alert: OctrailWritesStall
        expr: rate(octrail_write_stall_seconds_total[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes on {{ $labels.instance }} wait for rolls and merges."
          runbook: docs/monitoring.md#octrailwritesstall

      - alert: OctrailWritesAreSlow
        expr: histogram_quantile(0.99, rate(octrail_write_duration_seconds_bucket[5m])) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slowest 1% of writes through {{ $labels.instance }} take {{ $value | humanizeDuration }}."
          runbook: docs/monitoring.md#octrailwritesareslow

      - alert: OctrailCallsFail
        expr: |
          sum by (job, instance) (rate(octrail_calls_total{code=~"Internal|Unknown|DataLoss|Unavailable"}[5m]))
          / sum by (job, instance) (rate(octrail_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.instance }} fail through no fault of theirs."
          runbook: docs/monitoring.md#octrailcallsfail

      - alert: OctrailCallsAreRefused
        expr: |
          sum by (job, instance) (rate(octrail_calls_total{code="ResourceExhausted"}[5m]))
          / sum by (job, instance) (rate(octrail_calls_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.instance }} meet a limit."
          runbook: docs/monitoring.md#octrailcallsarerefused

      - alert: OctrailPointsAreRejected
        expr: |
          sum by (job, reason) (rate(octrail_points_rejected_total[5m]))
          > on (job) group_left 0.01 * sum by (job) (rate(octrail_points_written_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1 point for each 100 stored is rejected as {{ $labels.reason }}."
          runbook: docs/monitoring.md#octrailpointsarerejected

      - alert: OctrailWritesAreSkewed
        expr: |
          max by (job) (octrail_skew_ratio{load="writes"}) > 1.5
          and sum by (job) (rate(octrail_points_written_total[5m])) > 10000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "One group takes {{ $value | humanize }} times its share of the writes."
          runbook: docs/monitoring.md#octrailwritesareskewed

      - alert: OctrailTransfersFail
        expr: sum by (job) (increase(octrail_transfers_total{outcome="undone"}[30m])) > 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Transfers keep being undone."
          runbook: docs/monitoring.md#octrailtransfersfail

      - alert: OctrailMemoryIsHigh
        expr: process_resident_memory_bytes / octrail_memory_budget_bytes > 1.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes {{ $value | humanizePercentage }} of its --memory."
          runbook: docs/monitoring.md#octrailmemoryishigh

      - alert: OctrailCertificateExpires
        expr: octrail_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has {{ $value | humanizeDuration }} left."
          runbook: docs/monitoring.md#octrailcertificateexpires
