# Prometheus alert rules for Tailrace. They expect its scrape job to be named `tailrace`.
groups:
  - name: tailrace
    rules:
      - alert: TailraceDown
        expr: up{job="tailrace"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: The server or its database is away, or Prometheus has an old root token.

      - alert: TailraceWritesFailing
        expr: increase(tailrace_failed_groups_total[5m]) > 0
        labels: { severity: page }
        annotations:
          summary: Commits were not written. The disk is full or failing, or the database is away.

      - alert: TailraceDamage
        expr: increase(tailrace_damage_total[1h]) > 0
        labels: { severity: page }
        annotations:
          summary: Stored data failed its check. The log names it; run `tailrace verify`.

      - alert: TailraceServerErrors
        expr: >
          sum without (class) (rate(tailrace_responses_total{class="5xx"}[5m]))
            > 0.01 * sum without (class) (rate(tailrace_responses_total[5m]))
        for: 10m
        labels: { severity: page }
        annotations:
          summary: Over 1% of responses are server errors.

      - alert: TailraceAtALimit
        # The other limits are met by a faulty client, and not by load.
        expr: rate(tailrace_refusals_total{limit=~"connections|parked|instances|memory|write_buffer"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Requests are being turned away at the limit on {{ $labels.limit }}.

      - alert: TailraceSlowSyncs
        expr: histogram_quantile(0.99, rate(tailrace_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One sync in a hundred takes over 250 ms. Every write waits for one.

      - alert: TailraceSlowAppends
        expr: histogram_quantile(0.99, rate(tailrace_request_duration_seconds_bucket{operation="append"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One append in a hundred takes over a second.

      - alert: TailraceSweepBehind
        expr: tailrace_sweep_lag_seconds > 600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Space is not being freed on time. Under Spin, call /_tailrace/sweep on a schedule.

      - alert: TailraceSweepFailing
        expr: increase(tailrace_sweep_failures_total[2h]) > 0
        labels: { severity: warning }
        annotations:
          summary: A task of the sweep failed. The log says why.

      - alert: TailraceMappingBehind
        expr: tailrace_mapping_lag_seconds > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Changes of {{ $labels.table }} have waited over 15 minutes for {{ $labels.function }}.

      - alert: TailraceBatchesAbandoned
        expr: increase(tailrace_mapping_abandoned_batches_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: Changes of {{ $labels.table }} were given up, since {{ $labels.function }} kept failing.

      - alert: TailraceTraps
        expr: increase(tailrace_traps_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The handler did not survive a request. The log says why.

      - alert: TailraceReloadFailing
        expr: tailrace_reload_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A new certificate or token file is bad. The old one is in force, and a restart would fail.
