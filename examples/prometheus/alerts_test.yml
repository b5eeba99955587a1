# Run with `promtool test rules alerts_test.yml`. Each case lists all that fires after 15 minutes.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an idle topology is well
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_frontier_up{instance="a",topology="news",task="1"}'
        values: 1x20
      - series: 'frontierbolt_spout_unacked_seconds{instance="a",topology="news",task="1"}'
        values: 0x20
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []

  - name: the session has ended
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 0+60x20
      - series: 'frontierbolt_fetcher_login_up{instance="a",topology="news",task="2"}'
        values: 1x5 0x14
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltLoginNeeded"}', value: 1}]

  - name: every task was killed
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x5 0x14
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_frontier_up{instance="a",topology="news",task="1"}'
        values: 1x5 0x14
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltTopologyDown"}', value: 1}]

  - name: one task was killed
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_task_up{instance="b",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 1x5 0x14
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="b",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 0+60x20
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltTaskSilent",task="2"}', value: 1}]

  - name: one task is stuck
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_task_up{instance="b",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="b",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 0+60x5 300x14
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltTaskSilent",task="2"}', value: 1}]

  - name: one machine is gone
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_task_up{instance="b",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 1x5 stale
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="b",topology="news",run="r1",component="fetcher",task="2",role="fetcher"}'
        values: 0+60x5 stale
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltTaskSilent",task="2"}', value: 1}]

  - name: a task has moved, and left its file behind
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x5 0x14
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_frontier_up{instance="a",topology="news",task="1"}'
        values: 1x5 0x14
      - series: 'frontierbolt_task_up{instance="b",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="b",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []

  - name: an earlier submission had more tasks
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_task_up{instance="b",topology="news",run="r0",component="fetcher",task="2",role="fetcher"}'
        values: 1x2 0x17
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="b",topology="news",run="r0",component="fetcher",task="2",role="fetcher"}'
        values: 0+60x20
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []

  - name: the frontier is down
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_updater_frontier_up{instance="a",topology="news",task="1"}'
        values: 1x5 0x14
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltFrontierUnreachable"}', value: 1}]

  - name: the frontier was down for a minute
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_updater_frontier_up{instance="a",topology="news",task="1"}'
        values: 1x14 0 1x4
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []

  - name: the store is down
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_parser_store_up{instance="a",topology="news",task="1"}'
        values: 1x5 0x14
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltStoreUnreachable"}', value: 1}]

  - name: no page is finished
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_unacked_seconds{instance="a",topology="news",task="1"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_beingProcessed{instance="a",topology="news",task="1"}'
        values: 9x20
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltStalled"}', value: 1}]

  - name: every page fails at once
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_unacked_seconds{instance="a",topology="news",task="1"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_failed_total{instance="a",topology="news",task="1"}'
        values: 0+5x20
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="FrontierboltStalled"}', value: 1}]

  - name: the last page failed long ago, and was forgotten
    interval: 1m
    input_series:
      - series: 'frontierbolt_task_up{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 1x20
      - series: 'frontierbolt_task_updated_timestamp_seconds{instance="a",topology="news",run="r1",component="spout",task="1",role="spout"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_unacked_seconds{instance="a",topology="news",task="1"}'
        values: 0+60x20
      - series: 'frontierbolt_spout_beingProcessed{instance="a",topology="news",task="1"}'
        values: 1 0x19
      - series: 'frontierbolt_spout_failed_total{instance="a",topology="news",task="1"}'
        values: 0 1x19
    promql_expr_test:
      - expr: group by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []
