# Each rule drops the instance, so that a change of leader does not start its wait again.
# A Prometheus that watches several clusters tells them apart by the label "cluster".
groups:
  - name: lotse
    rules:
      - alert: LotseNoLeader
        expr: max by (cluster) (lotse_leader) == 0 or absent(lotse_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No agent leads, so nothing is repaired. See the pods of the DaemonSet kube-system/lotse-agent.

      - alert: LotsePassesFailing
        expr: |
          sum by (cluster) (increase(lotse_passes_total{result="ok"}[5m])) == 0
            and max by (cluster) (lotse_leader) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The agent finishes no pass. The Cluster may have been deleted; the leader's log says why.

      - alert: LotseStalled
        expr: max by (cluster, reason) (lotse_condition{type="Stalled"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The cluster needs a person ({{ $labels.reason }}). Run lotse status.

      - alert: LotseNodesMissing
        expr: |
          sum by (cluster, set) (lotse_nodes{phase=~"active|replace"})
            < max by (cluster, set) (lotse_nodes_target)
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The set {{ $labels.set }} has fewer nodes in service than it should.

      - alert: LotseNodeStuck
        expr: max by (cluster, set, phase) (lotse_phase_age_seconds{phase!~"active|replace"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: A node of {{ $labels.set }} has been in the phase {{ $labels.phase }} for over an hour.

      - alert: LotseBrakeOn
        expr: max by (cluster, reason) (lotse_brake) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent is holding back ({{ $labels.reason }}). Run lotse status.

      - alert: LotseFrequentRepairs
        expr: sum by (cluster) (increase(lotse_repairs_total[1h])) > 5
        labels: {severity: warning}
        annotations:
          summary: Nodes keep failing. The Events say which, and why.

      - alert: LotseRequestBudgetLow
        expr: min by (cluster) (lotse_request_budget_remaining and on (cluster, instance) lotse_leader == 1) < 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Something is using up the Hetzner project's request budget.

      - alert: LotseBackupFailing
        expr: max by (cluster) (lotse_backup_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The latest backup failed. The Cluster's status.backup says why.

      # Two days suits any schedule that runs at least daily.
      - alert: LotseBackupOld
        expr: max by (cluster) (lotse_backup_age_seconds) > 2 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The newest backup is over two days old.
