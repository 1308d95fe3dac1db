# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a change of leader is no alert, but a long gap is
    interval: 1m
    input_series:
      - {series: 'lotse_leader{instance="a"}', values: 1x9 0x30}
      - {series: 'lotse_leader{instance="b"}', values: 0x10 1x9 0x20}
    alert_rule_test:
      - {alertname: LotseNoLeader, eval_time: 16m}
      - alertname: LotseNoLeader
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No agent leads, so nothing is repaired. See the pods of the DaemonSet kube-system/lotse-agent.

  - name: no agent is scraped at all
    interval: 1m
    input_series:
      - {series: 'up', values: 0x10}
    alert_rule_test:
      - alertname: LotseNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No agent leads, so nothing is repaired. See the pods of the DaemonSet kube-system/lotse-agent.

  - name: the leader's passes stop
    interval: 1m
    input_series:
      - {series: 'lotse_leader{instance="a"}', values: 1x30}
      - {series: 'lotse_passes_total{instance="a", result="ok"}', values: 0+6x15 90x15}
      - {series: 'lotse_passes_total{instance="b", result="ok"}', values: 0x30}
    alert_rule_test:
      - {alertname: LotsePassesFailing, eval_time: 15m}
      - alertname: LotsePassesFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The agent finishes no pass. The Cluster may have been deleted; the leader's log says why.

  - name: a stall outlasts a change of leader
    interval: 1m
    input_series:
      - {series: 'lotse_condition{instance="a", type="Stalled", reason="QuotaReached"}', values: 1x2 stale}
      - {series: 'lotse_condition{instance="b", type="Stalled", reason="QuotaReached"}', values: _x3 1x9}
      - {series: 'lotse_condition{instance="b", type="Reconciling", reason="Scaling"}', values: 1x12}
    alert_rule_test:
      - {alertname: LotseStalled, eval_time: 4m}
      - alertname: LotseStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, reason: QuotaReached}
            exp_annotations:
              summary: The cluster needs a person (QuotaReached). Run lotse status.

  - name: nodes that wait for their replacement still serve
    interval: 1m
    input_series:
      - {series: 'lotse_nodes{set="web", phase="active"}', values: 2x30}
      - {series: 'lotse_nodes{set="web", phase="replace"}', values: 1x30}
      - {series: 'lotse_nodes_target{set="web"}', values: 3x30}
      - {series: 'lotse_nodes{set="db", phase="active"}', values: 2x30}
      - {series: 'lotse_nodes{set="db", phase="creating"}', values: 1x30}
      - {series: 'lotse_nodes_target{set="db"}', values: 3x30}
    alert_rule_test:
      - {alertname: LotseNodesMissing, eval_time: 15m}
      - alertname: LotseNodesMissing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, set: db}
            exp_annotations:
              summary: The set db has fewer nodes in service than it should.

  - name: an old node is fine, and an old drain is not
    interval: 1m
    input_series:
      - {series: 'lotse_phase_age_seconds{set="web", phase="active"}', values: 90000+60x70}
      - {series: 'lotse_phase_age_seconds{set="web", phase="draining"}', values: 0+60x70}
    alert_rule_test:
      - {alertname: LotseNodeStuck, eval_time: 59m}
      - alertname: LotseNodeStuck
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, set: web, phase: draining}
            exp_annotations:
              summary: A node of web has been in the phase draining for over an hour.

  - name: a brake that stays on
    interval: 1m
    input_series:
      - {series: 'lotse_brake{reason="TooManyUnhealthy"}', values: 1x20}
      - {series: 'lotse_brake{reason="RateLimited"}', values: 1x5 0x15}
    alert_rule_test:
      - alertname: LotseBrakeOn
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, reason: TooManyUnhealthy}
            exp_annotations:
              summary: The agent is holding back (TooManyUnhealthy). Run lotse status.

  - name: repairs of every kind add up
    interval: 1m
    input_series:
      - {series: 'lotse_repairs_total{action="reset"}', values: 0x60 0+1x4 4x30}
      - {series: 'lotse_repairs_total{action="replace"}', values: 0x80 0+1x3 3x10}
    alert_rule_test:
      - {alertname: LotseFrequentRepairs, eval_time: 75m}
      - alertname: LotseFrequentRepairs
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Nodes keep failing. The Events say which, and why.

  - name: only the leader knows the request budget
    interval: 1m
    input_series:
      - {series: 'lotse_leader{instance="a"}', values: 1x40}
      - {series: 'lotse_leader{instance="b"}', values: 0x40}
      - {series: 'lotse_request_budget_remaining{instance="a"}', values: 3600x19 400x20}
      - {series: 'lotse_request_budget_remaining{instance="b"}', values: 10x40}
    alert_rule_test:
      - {alertname: LotseRequestBudgetLow, eval_time: 19m}
      - alertname: LotseRequestBudgetLow
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Something is using up the Hetzner project's request budget.

  - name: backups fail, and then grow old
    interval: 1m
    input_series:
      - {series: 'lotse_backup_failing', values: 1x90}
      - {series: 'lotse_backup_age_seconds', values: 169200+60x90}
    alert_rule_test:
      - {alertname: LotseBackupFailing, eval_time: 20m}
      - alertname: LotseBackupFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The latest backup failed. The Cluster's status.backup says why.
      - {alertname: LotseBackupOld, eval_time: 60m}
      - alertname: LotseBackupOld
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The newest backup is over two days old.
