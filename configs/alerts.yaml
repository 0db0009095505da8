# Prometheus alert rules. List this file under rule_files, and name the scrape job "lancekeeper".
groups:
  - name: lancekeeper
    rules:
      - alert: LancekeeperDown
        expr: up{job="lancekeeper"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: lancekeeper on {{ $labels.instance }} does not answer, so its tables may get no upkeep.

      - alert: LancekeeperTableHeld
        expr: lancekeeper_table_state{state="held"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} failed a check, and nothing is deleted from it."
          description: '"lancekeeper status" says what failed. "lancekeeper verify" lifts the hold once the table passes.'

      - alert: LancekeeperTableUnhealthy
        expr: lancekeeper_table_state{state="unhealthy"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The upkeep of {{ $labels.table }} fails, is withheld or falls behind.
          description: '"lancekeeper status" gives the reason.'

      - alert: LancekeeperFallingBehind
        expr: lancekeeper_queue_wait_seconds > 1800
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Tables on {{ $labels.instance }} wait over half an hour for a worker.
          description: Raise workers in the policy, or split the tables between daemons.

      - alert: LancekeeperRescanFails
        expr: lancekeeper_rescan_ok == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: lancekeeper on {{ $labels.instance }} cannot list one of its roots.

      - alert: LancekeeperPolicyRejected
        expr: lancekeeper_policy_loaded == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The last reload on {{ $labels.instance }} failed, and the old policy is still in force.
          description: The log says why. A restart may fail for the same reason.

      - alert: LancekeeperNATSDown
        expr: lancekeeper_nats_connected == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: lancekeeper on {{ $labels.instance }} hears no commit events from NATS.

      - alert: LancekeeperClusterHoldsWorkBack
        expr: lancekeeper_cluster_ok == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The replica on {{ $labels.instance }} cannot reach its cluster's store, or its policy differs from another's.
          description: '"lancekeeper status" says which.'

      - alert: LancekeeperLeftPaused
        expr: lancekeeper_paused == 1 or lancekeeper_tables{state="paused"} > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Upkeep on {{ $labels.instance }} has been paused for a day.
