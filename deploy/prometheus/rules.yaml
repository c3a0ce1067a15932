# Rules for lagquery's /metrics. They need a scrape and an evaluation at least once a minute.
#
# Every replica reports the same groups, so each rule first merges them, and never adds them up.
# last_over_time carries a figure across a restart or a short outage, which would otherwise reset
# an alert's clock, and reset it again when an offset looks back at the gap.
groups:
  - name: lagquery
    rules:
      - record: partition:lagquery_committed_offset:max
        expr: max by (cluster, consumergroup, topic, partition) (last_over_time(kafka_consumergroup_current_offset{cluster!=""}[5m]))

      - record: partition:lagquery_end_offset:max
        expr: max by (cluster, topic, partition) (last_over_time(kafka_topic_partition_current_offset{cluster!=""}[5m]))

      # A small upper bound may be only transaction markers, so it counts as nothing waiting.
      - record: partition:lagquery_waiting_records:min
        expr: |
          min by (cluster, consumergroup, topic, partition) (
            last_over_time(lagquery_partition_pending_records[5m])
            * (
              last_over_time(lagquery_partition_pending_exact[5m])
              + (last_over_time(lagquery_partition_pending_records[5m]) > bool 10)
              > bool 0
            )
          )

      # Present only where a record has waited for 5 minutes. A busy, healthy consumer always has
      # records waiting, but never the same ones. Offsets tell this without trusting timestamps.
      - record: partition:lagquery_backlog_records:min
        expr: |
          partition:lagquery_waiting_records:min
          and min_over_time(partition:lagquery_waiting_records:min[5m]) > 0
          and partition:lagquery_committed_offset:max
            < on (cluster, topic, partition) group_left last_over_time(partition:lagquery_end_offset:max[30m] offset 5m)

      # +Inf for a backlog that is not shrinking.
      - record: partition:lagquery_drain_seconds:estimate
        expr: partition:lagquery_backlog_records:min / clamp_min(-deriv(partition:lagquery_waiting_records:min[15m]), 0)

      - alert: LagqueryOverThreshold
        expr: max by (cluster, consumergroup, topic, max_pending, max_time_lag_seconds) (last_over_time(lagquery_alert_firing[2m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ printf "%q" $labels.consumergroup }} is over its threshold on {{ or $labels.topic "its topics together" }}'

      - alert: LagqueryThresholdUnknown
        expr: max by (cluster, consumergroup, topic, max_pending, max_time_lag_seconds) (last_over_time(lagquery_alert_known[2m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Too little is known to judge a threshold of {{ printf "%q" $labels.consumergroup }}'

      # This rule and the next leave a partition whose commit stands still to LagqueryCommitsStopped.
      - alert: LagqueryLagGrowing
        expr: |
          count by (cluster, consumergroup, topic) (
            partition:lagquery_backlog_records:min > last_over_time(partition:lagquery_waiting_records:min[30m] offset 10m)
            and deriv(partition:lagquery_waiting_records:min[10m]) > 0
            and changes(partition:lagquery_committed_offset:max[15m]) > 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ printf "%q" $labels.consumergroup }} keeps falling behind on {{ $value }} partition(s) of {{ $labels.topic }}'

      # The slowest partition decides: spare capacity on another member does not drain it.
      - alert: LagquerySlowToDrain
        expr: |
          max by (cluster, consumergroup, topic) (
            partition:lagquery_drain_seconds:estimate
            and changes(partition:lagquery_committed_offset:max[15m]) > 0
          ) > 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ printf "%q" $labels.consumergroup }} will not drain {{ $labels.topic }} within an hour at this pace'

      - alert: LagqueryCommitsStopped
        expr: |
          count by (cluster, consumergroup, topic) (
            partition:lagquery_backlog_records:min
            and partition:lagquery_committed_offset:max == last_over_time(partition:lagquery_committed_offset:max[30m] offset 10m)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ printf "%q" $labels.consumergroup }} has stopped committing on {{ $value }} partition(s) of {{ $labels.topic }} while records wait'

      # A running consumer soon skips what it lost, so one sighting is enough, and is held. A single
      # offset is left out: an idle transactional topic ends in a marker, which expires unread.
      # Several markers, or aborted records, cannot be told from a loss once they are gone.
      - alert: LagqueryRecordsExpired
        expr: |
          sum by (cluster, consumergroup, topic) (
            max by (cluster, consumergroup, topic, partition) (max_over_time(lagquery_partition_expired_offsets[15m])) > 1
          )
        labels: {severity: critical}
        annotations:
          summary: 'At least {{ $value | humanize }} offsets of {{ $labels.topic }} were deleted before {{ printf "%q" $labels.consumergroup }} read them'

      - alert: LagqueryGroupIncomplete
        expr: max by (cluster, consumergroup) (last_over_time(lagquery_group_complete[2m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The lag of {{ printf "%q" $labels.consumergroup }} is unknown on some partitions'

      - alert: LagqueryGroupsMissing
        expr: |
          max by (cluster) (last_over_time(lagquery_cluster_groups_listed[2m])) == 0
          and max by (cluster) (last_over_time(lagquery_cluster_reachable[2m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'No replica can list all the groups of {{ $labels.cluster }}, so their alerts cannot fire'

      - alert: LagqueryClusterUnreachable
        expr: max by (cluster) (last_over_time(lagquery_cluster_reachable[2m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No replica can reach {{ $labels.cluster }}'

      - alert: LagqueryAbsent
        expr: absent(lagquery_cluster_reachable)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica reports lag. Check the targets, metrics.groups and the scraper's limits
