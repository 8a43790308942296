apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: schedaudit
spec:
  groups:
    - name: schedaudit
      rules:
        - alert: SchedauditBlockingFindings
          expr: sum by (policy) (max by (policy, rule) (schedaudit_findings{verdict="Blocking"})) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Workloads are short of pods that cannot be scheduled.
            description: "Policy {{ $labels.policy }} has {{ $value }} Blocking findings: kubectl get auditreports -A"
        - alert: SchedauditScenarioFails
          expr: max by (policy, scenario) (schedaudit_scenario_outcome{outcome=~"Fails|Unknown"}) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A scenario, such as a node upgrade, would fail or could not be played.
            description: "See the scenario {{ $labels.scenario }} in: kubectl get auditpolicy {{ $labels.policy }} -o yaml"
        - alert: SchedauditNoLeader
          expr: absent(schedaudit_leader == 1)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: No replica of schedaudit is auditing.
            description: Reports are not updated and no digest is sent. Look at the operator's pods.
        - alert: SchedauditNoPolicy
          expr: max(schedaudit_leader) == 1 unless count(schedaudit_policy_ready)
          for: 30m
          labels: {severity: info}
          annotations:
            summary: There is no AuditPolicy, so nothing is audited.
            description: Create one. If the default policy was refused, the operator's log says why.
        - alert: SchedauditPolicyNotReady
          expr: max by (policy) (schedaudit_policy_ready) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: An AuditPolicy is not being audited in full.
            description: "The conditions say why: kubectl describe auditpolicy {{ $labels.policy }}"
        - alert: SchedauditMirrorStale
          expr: schedaudit_mirror_ready == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A replica of schedaudit cannot read the cluster.
            description: "{{ $labels.instance }} has no current view of the cluster. Its /readyz says why."
        - alert: SchedauditAuditOverdue
          expr: time() - max by (policy) (schedaudit_last_audit_timestamp_seconds) > 3600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: An AuditPolicy has not been audited for an hour.
            description: The reports of policy {{ $labels.policy }} are out of date.
        - alert: SchedauditReceiverFailing
          expr: max by (policy) (schedaudit_failing_receivers) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Alerts cannot be delivered.
            description: "The AlertsDelivered condition says why: kubectl describe auditpolicy {{ $labels.policy }}"
        - alert: SchedauditAdmissionUnchecked
          expr: >-
            sum(rate(schedaudit_admission_reviews_total{outcome="unchecked"}[30m]))
            / sum(rate(schedaudit_admission_reviews_total{outcome!="exempt"}[30m])) > 0.5
          for: 30m
          labels: {severity: info}
          annotations:
            summary: The admission webhook admits most changes without checking them.
            description: Its time limit is too short for this cluster, or its view of the cluster is stale.
