# Each check lists every alert that fires, so whatever it leaves out is a near miss.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: commits that stop while records wait
    interval: 1m
    input_series:
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="stuck",partition="0"}', values: 0+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 0+100x10 1000x49}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 0x10 100+100x49}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 1x60}
      # Its other partition is healthy.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="stuck",partition="1"}', values: 50+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="stuck",partition="1",consumergroup="stuck"}', values: 0+100x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="stuck",partition="1",consumergroup="stuck"}', values: 50x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="stuck",partition="1",consumergroup="stuck"}', values: 1x60}
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="one-record",partition="0"}', values: 100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="one-record",partition="0",consumergroup="one-record"}', values: 99x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="one-record",partition="0",consumergroup="one-record"}', values: 1x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="one-record",partition="0",consumergroup="one-record"}', values: 1x60}
      # Without Read on the topic, pending is an upper bound.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="large-bound",partition="0"}', values: 100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="large-bound",partition="0",consumergroup="large-bound"}', values: 89x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="large-bound",partition="0",consumergroup="large-bound"}', values: 11x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="large-bound",partition="0",consumergroup="large-bound"}', values: 0x60}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 14m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 24m
        exp_samples:
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="one-record",topic="one-record"}', value: 1}
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="large-bound",topic="large-bound"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="one-record",topic="one-record"}', value: 1}
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="large-bound",topic="large-bound"}', value: 1}
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="stuck",topic="stuck"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="one-record",topic="one-record"}', value: 1}
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="large-bound",topic="large-bound"}', value: 1}
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="stuck",topic="stuck"}', value: 1}

  - name: commits that rest for a good reason
    interval: 1m
    input_series:
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="idle",partition="0"}', values: 100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="idle",partition="0",consumergroup="idle"}', values: 100x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="idle",partition="0",consumergroup="idle"}', values: 0x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="idle",partition="0",consumergroup="idle"}', values: 1x60}
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="marker",partition="0"}', values: 100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="marker",partition="0",consumergroup="marker"}', values: 99x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="marker",partition="0",consumergroup="marker"}', values: 0x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="marker",partition="0",consumergroup="marker"}', values: 1x60}
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="maybe-markers",partition="0"}', values: 100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="maybe-markers",partition="0",consumergroup="maybe-markers"}', values: 90x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="maybe-markers",partition="0",consumergroup="maybe-markers"}', values: 10x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="maybe-markers",partition="0",consumergroup="maybe-markers"}', values: 0x60}
      # A record arrives after a marker, and is committed 9 minutes later.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="woken",partition="0"}', values: 100x19 101x40}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="woken",partition="0",consumergroup="woken"}', values: 99x28 101x31}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="woken",partition="0",consumergroup="woken"}', values: 0x19 1x8 0x31}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="woken",partition="0",consumergroup="woken"}', values: 1x60}
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="commits-every-14m",partition="0"}', values: 0+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="commits-every-14m",partition="0",consumergroup="commits-every-14m"}', values: 0x13 1400x13 2800x13 4200x18}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="commits-every-14m",partition="0",consumergroup="commits-every-14m"}', values: 0+100x13 0+100x13 0+100x13 0+100x18}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="commits-every-14m",partition="0",consumergroup="commits-every-14m"}', values: 1x60}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 13m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 27m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 28m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 41m
        exp_samples: []

  - name: lag that keeps growing
    interval: 1m
    input_series:
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="growing",partition="0"}', values: 2000+110x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="growing",partition="0",consumergroup="growing"}', values: 0+100x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="growing",partition="0",consumergroup="growing"}', values: 2000+10x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="growing",partition="0",consumergroup="growing"}', values: 1x60}
      # It grows for 12 minutes, and then drains.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="burst",partition="0"}', values: 2000+110x12 3420+100x47}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="burst",partition="0",consumergroup="burst"}', values: 0+100x12 1500+300x10 4600+100x36}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="burst",partition="0",consumergroup="burst"}', values: 2000+10x12 1920-200x9 20x37}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="burst",partition="0",consumergroup="burst"}', values: 1x60}
      # It grows, but no record waits for long.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="keeping-up",partition="0"}', values: 10+1010x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="keeping-up",partition="0",consumergroup="keeping-up"}', values: 0+1000x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="keeping-up",partition="0",consumergroup="keeping-up"}', values: 10+10x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="keeping-up",partition="0",consumergroup="keeping-up"}', values: 1x60}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 24m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="LagqueryLagGrowing",consumergroup="growing",topic="growing"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 34m
        exp_samples:
          - {labels: '{alertname="LagqueryLagGrowing",consumergroup="growing",topic="growing"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="LagqueryLagGrowing",consumergroup="growing",topic="growing"}', value: 1}
          - {labels: '{alertname="LagquerySlowToDrain",consumergroup="growing",topic="growing"}', value: 1}

  - name: lag that has turned, though it is higher than 10 minutes ago
    interval: 1m
    input_series:
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="turned",partition="0"}', values: 2000+200x16 5290+90x13}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="turned",partition="0",consumergroup="turned"}', values: 0+100x30}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="turned",partition="0",consumergroup="turned"}', values: 2000+100x16 3590-10x13}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="turned",partition="0",consumergroup="turned"}', values: 1x60}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 25m
        exp_samples: []

  - name: a backlog that takes over an hour to drain
    interval: 1m
    input_series:
      # At 35m these need 61 and 59 minutes more.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="slow",partition="0"}', values: 9600+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="slow",partition="0",consumergroup="slow"}', values: 0+200x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="slow",partition="0",consumergroup="slow"}', values: 9600-100x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="slow",partition="0",consumergroup="slow"}', values: 1x60}
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="in-time",partition="0"}', values: 9400+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="in-time",partition="0",consumergroup="in-time"}', values: 0+200x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="in-time",partition="0",consumergroup="in-time"}', values: 9400-100x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="in-time",partition="0",consumergroup="in-time"}', values: 1x60}
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="level",partition="0"}', values: 2000+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="level",partition="0",consumergroup="level"}', values: 0+100x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="level",partition="0",consumergroup="level"}', values: 2000x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="level",partition="0",consumergroup="level"}', values: 1x60}
      # The total drains in time, but one partition does not.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="uneven",partition="0"}', values: 2000+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="uneven",partition="0",consumergroup="uneven"}', values: 0+101x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="uneven",partition="0",consumergroup="uneven"}', values: 2000-1x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="uneven",partition="0",consumergroup="uneven"}', values: 1x60}
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="uneven",partition="1"}', values: 60000+100x60}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="uneven",partition="1",consumergroup="uneven"}', values: 0+1100x60}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="uneven",partition="1",consumergroup="uneven"}', values: 60000-1000x60}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="uneven",partition="1",consumergroup="uneven"}', values: 1x60}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 34m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="LagquerySlowToDrain",consumergroup="slow",topic="slow"}', value: 1}
          - {labels: '{alertname="LagquerySlowToDrain",consumergroup="level",topic="level"}', value: 1}
          - {labels: '{alertname="LagquerySlowToDrain",consumergroup="uneven",topic="uneven"}', value: 1}

  - name: replicas that come and go
    interval: 1m
    input_series:
      # Replica a stops at 7m, and b takes over after a missed scrape.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="stuck",partition="0"}', values: 90x6 stale}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 5x6 stale}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 85x6 stale}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 1x6 stale}
      - {series: 'kafka_topic_partition_current_offset{instance="b",cluster="c",topic="stuck",partition="0"}', values: _x8 90x20}
      - {series: 'kafka_consumergroup_current_offset{instance="b",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: _x8 5x20}
      - {series: 'lagquery_partition_pending_records{instance="b",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: _x8 85x20}
      - {series: 'lagquery_partition_pending_exact{instance="b",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: _x8 1x20}
      # Replica a stops with an old commit.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="healthy",partition="0"}', values: 50+100x6 stale}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="healthy",partition="0",consumergroup="healthy"}', values: 0+100x6 stale}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="healthy",partition="0",consumergroup="healthy"}', values: 50x6 stale}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="healthy",partition="0",consumergroup="healthy"}', values: 1x6 stale}
      - {series: 'kafka_topic_partition_current_offset{instance="b",cluster="c",topic="healthy",partition="0"}', values: 60+100x30}
      - {series: 'kafka_consumergroup_current_offset{instance="b",cluster="c",topic="healthy",partition="0",consumergroup="healthy"}', values: 10+100x30}
      - {series: 'lagquery_partition_pending_records{instance="b",cluster="c",topic="healthy",partition="0",consumergroup="healthy"}', values: 50x30}
      - {series: 'lagquery_partition_pending_exact{instance="b",cluster="c",topic="healthy",partition="0",consumergroup="healthy"}', values: 1x60}
      # Only b could tell that these are aborted records.
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="aborted",partition="0"}', values: 100x30}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="aborted",partition="0",consumergroup="aborted"}', values: 50x30}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="aborted",partition="0",consumergroup="aborted"}', values: 50x30}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="aborted",partition="0",consumergroup="aborted"}', values: 0x30}
      - {series: 'kafka_topic_partition_current_offset{instance="b",cluster="c",topic="aborted",partition="0"}', values: 100x30}
      - {series: 'kafka_consumergroup_current_offset{instance="b",cluster="c",topic="aborted",partition="0",consumergroup="aborted"}', values: 50x30}
      - {series: 'lagquery_partition_pending_records{instance="b",cluster="c",topic="aborted",partition="0",consumergroup="aborted"}', values: 0x30}
      - {series: 'lagquery_partition_pending_exact{instance="b",cluster="c",topic="aborted",partition="0",consumergroup="aborted"}', values: 1x60}
    promql_expr_test:
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 14m
        exp_samples: []
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="stuck",topic="stuck"}', value: 1}
      - expr: count without (alertstate, severity, cluster) (ALERTS{alertstate="firing",consumergroup!=""})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="LagqueryCommitsStopped",consumergroup="stuck",topic="stuck"}', value: 1}

  - name: a stall stays firing through a short outage
    interval: 1m
    input_series:
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="stuck",partition="0"}', values: 90x19 stale _x3 90x40}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 5x19 stale _x3 5x40}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 85x19 stale _x3 85x40}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 1x19 stale _x3 1x40}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing",consumergroup!=""}[35m])
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="LagqueryCommitsStopped",alertstate="firing",severity="critical",cluster="c",consumergroup="stuck",topic="stuck"}', value: 36}

  - name: a stall fires again five minutes after a long outage, and stays so
    interval: 1m
    input_series:
      - {series: 'kafka_topic_partition_current_offset{instance="a",cluster="c",topic="stuck",partition="0"}', values: 90x19 stale _x11 90x40}
      - {series: 'kafka_consumergroup_current_offset{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 5x19 stale _x11 5x40}
      - {series: 'lagquery_partition_pending_records{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 85x19 stale _x11 85x40}
      - {series: 'lagquery_partition_pending_exact{instance="a",cluster="c",topic="stuck",partition="0",consumergroup="stuck"}', values: 1x19 stale _x11 1x40}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing",consumergroup!=""}[13m])
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="LagqueryCommitsStopped",alertstate="firing",severity="critical",cluster="c",consumergroup="stuck",topic="stuck"}', value: 14}
