# Alert rules for the files in frontierbolt.metrics.dir. docs/health.md explains them.
#
# A task that moves to another machine leaves a file behind, and so does an earlier submission.
# So each rule reads only the tasks that are live, or compares the others with them.
groups:
  - name: frontierbolt
    rules:
      - record: frontierbolt:task_live
        expr: >-
          max without (role) (
            frontierbolt_task_up == 1
            and time() - frontierbolt_task_updated_timestamp_seconds < 120
          )

      - alert: FrontierboltTopologyDown
        expr: >-
          max by (topology) (last_over_time(frontierbolt:task_live[1d]))
          unless on (topology) frontierbolt:task_live
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No task of {{ $labels.topology }} is running.

      - alert: FrontierboltTaskSilent
        expr: >-
          group by (topology, run, component, task) (last_over_time(frontierbolt_task_up[1d]))
          unless on (run, task) frontierbolt:task_live
          and on (run) frontierbolt:task_live
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} task {{ $labels.task }} of {{ $labels.topology }} is dead or stuck."

      - alert: FrontierboltFrontierUnreachable
        expr: >-
          group by (topology) (
            (frontierbolt_spout_frontier_up == 0 or frontierbolt_updater_frontier_up == 0)
            and on (instance, topology, task) frontierbolt:task_live
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A task of {{ $labels.topology }} cannot reach the frontier.

      - alert: FrontierboltStoreUnreachable
        expr: >-
          group by (topology) (
            (frontierbolt_parser_store_up == 0 or frontierbolt_indexer_store_up == 0)
            and on (instance, topology, task) frontierbolt:task_live
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A task of {{ $labels.topology }} cannot write to its store.

      - alert: FrontierboltLoginNeeded
        expr: >-
          group by (topology) (
            frontierbolt_fetcher_login_up == 0
            and on (instance, topology, task) frontierbolt:task_live
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} is sent to a login form that it cannot get past."

      - alert: FrontierboltStalled
        expr: >-
          group by (topology) (
            frontierbolt_spout_unacked_seconds > 300
            and (
              max_over_time(frontierbolt_spout_beingProcessed[5m]) > 0
              or increase(frontierbolt_spout_failed_total[5m]) > 0
            )
            and on (instance, topology, task) frontierbolt:task_live
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has had pages for five minutes, and finished none."
