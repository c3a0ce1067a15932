# Each check lists every alert that fires, so whatever it leaves out is a near miss.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: thresholds from the settings
    interval: 1m
    input_series:
      - {series: 'lagquery_alert_firing{instance="a",cluster="c",consumergroup="over",topic="over",max_pending="10"}', values: 1x20}
      - {series: 'lagquery_alert_firing{instance="b",cluster="c",consumergroup="over",topic="over",max_pending="10"}', values: 1x20}
      - {series: 'lagquery_alert_firing{instance="a",cluster="c",consumergroup="over",topic="over",max_pending="20"}', values: 1x20}
      - {series: 'lagquery_alert_firing{instance="a",cluster="c",consumergroup="over",topic="over",max_pending="30"}', values: 0x20}
      - {series: 'lagquery_alert_firing{instance="a",cluster="c",consumergroup="brief",topic="brief",max_pending="10"}', values: 1x4 0x15}
      - {series: 'lagquery_alert_firing{instance="a",cluster="c",consumergroup="restarted",topic="restarted",max_pending="10"}', values: 1 1 stale 1x17}
      - {series: 'lagquery_alert_known{instance="a",cluster="c",consumergroup="blind",topic="blind",max_pending="10"}', values: 0x20}
      - {series: 'lagquery_alert_known{instance="a",cluster="c",consumergroup="one-knows",topic="one-knows",max_pending="10"}', values: 0x20}
      - {series: 'lagquery_alert_known{instance="b",cluster="c",consumergroup="one-knows",topic="one-knows",max_pending="10"}', values: 1x20}
      - {series: 'lagquery_alert_known{instance="a",cluster="c",consumergroup="blind-briefly",topic="blind-briefly",max_pending="10"}', values: 0x14 1x5}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="LagqueryOverThreshold",consumergroup="over",topic="over",max_pending="10"}', value: 1}
          - {labels: '{alertname="LagqueryOverThreshold",consumergroup="over",topic="over",max_pending="20"}', value: 1}
          - {labels: '{alertname="LagqueryOverThreshold",consumergroup="restarted",topic="restarted",max_pending="10"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LagqueryOverThreshold",consumergroup="over",topic="over",max_pending="10"}', value: 1}
          - {labels: '{alertname="LagqueryOverThreshold",consumergroup="over",topic="over",max_pending="20"}', value: 1}
          - {labels: '{alertname="LagqueryOverThreshold",consumergroup="restarted",topic="restarted",max_pending="10"}', value: 1}
          - {labels: '{alertname="LagqueryThresholdUnknown",consumergroup="blind",topic="blind",max_pending="10"}', value: 1}

  - name: expired records
    interval: 1m
    input_series:
      - {series: 'lagquery_partition_expired_offsets{instance="a",cluster="c",consumergroup="lost",topic="lost",partition="0"}', values: 0 0 40 0x30}
      - {series: 'lagquery_partition_expired_offsets{instance="b",cluster="c",consumergroup="lost",topic="lost",partition="0"}', values: 0 0 40 0x30}
      - {series: 'lagquery_partition_expired_offsets{instance="a",cluster="c",consumergroup="lost",topic="lost",partition="1"}', values: 0 0 2 0x30}
      - {series: 'lagquery_partition_expired_offsets{instance="a",cluster="c",consumergroup="safe",topic="safe",partition="0"}', values: 0x30}
      - {series: 'lagquery_partition_expired_offsets{instance="a",cluster="c",consumergroup="marker",topic="marker",partition="0"}', values: 1x30}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 1m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="LagqueryRecordsExpired",consumergroup="lost",topic="lost"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="LagqueryRecordsExpired",consumergroup="lost",topic="lost"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 18m
        exp_samples: []
    alert_rule_test:
      - alertname: LagqueryRecordsExpired
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: c, consumergroup: lost, topic: lost}
            exp_annotations: {summary: At least 42 offsets of lost were deleted before "lost" read them}

  - name: incomplete answers
    interval: 1m
    input_series:
      - {series: 'lagquery_group_complete{instance="a",cluster="c",consumergroup="unknown"}', values: 0x6 stale}
      - {series: 'lagquery_group_complete{instance="b",cluster="c",consumergroup="unknown"}', values: _x8 0x12}
      - {series: 'lagquery_group_complete{instance="a",cluster="c",consumergroup="one-knows"}', values: 0x20}
      - {series: 'lagquery_group_complete{instance="b",cluster="c",consumergroup="one-knows"}', values: 1x20}
      - {series: 'lagquery_group_complete{instance="a",cluster="c",consumergroup="brief"}', values: 0x14 1x5}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 14m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LagqueryGroupIncomplete",consumergroup="unknown"}', value: 1}

  - name: clusters that cannot be read
    interval: 1m
    input_series:
      - {series: 'lagquery_cluster_reachable{instance="a",cluster="down"}', values: 0 0 stale 0x9}
      - {series: 'lagquery_cluster_groups_listed{instance="a",cluster="down"}', values: 0 0 stale 0x9}
      - {series: 'lagquery_cluster_reachable{instance="a",cluster="one-reaches"}', values: 0x9}
      - {series: 'lagquery_cluster_groups_listed{instance="a",cluster="one-reaches"}', values: 0x9}
      - {series: 'lagquery_cluster_reachable{instance="b",cluster="one-reaches"}', values: 1x9}
      - {series: 'lagquery_cluster_groups_listed{instance="b",cluster="one-reaches"}', values: 1x9}
      - {series: 'lagquery_cluster_reachable{instance="a",cluster="brief"}', values: 0x4 1x4}
      - {series: 'lagquery_cluster_groups_listed{instance="a",cluster="brief"}', values: 0x4 1x4}
      - {series: 'lagquery_cluster_reachable{instance="a",cluster="partial"}', values: 1x9}
      - {series: 'lagquery_cluster_groups_listed{instance="a",cluster="partial"}', values: 0x9}
      - {series: 'lagquery_cluster_reachable{instance="a",cluster="partial-briefly"}', values: 1x9}
      - {series: 'lagquery_cluster_groups_listed{instance="a",cluster="partial-briefly"}', values: 0x4 1x4}
    promql_expr_test:
      - expr: count without (alertstate, severity) (ALERTS{alertstate="firing",cluster!=""})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertstate, severity) (ALERTS{alertstate="firing",cluster!=""})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="LagqueryClusterUnreachable",cluster="down"}', value: 1}
          - {labels: '{alertname="LagqueryGroupsMissing",cluster="partial"}', value: 1}

  - name: no replica left
    interval: 1m
    input_series:
      - {series: 'lagquery_cluster_reachable{instance="a",cluster="c"}', values: 1 stale}
      - {series: 'lagquery_cluster_reachable{instance="b",cluster="c"}', values: 1x9 stale}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",alertname!=""})
        eval_time: 14m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",alertname!=""})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LagqueryAbsent"}', value: 1}
