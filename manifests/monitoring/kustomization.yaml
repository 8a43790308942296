# This needs the Prometheus operator and Grafana's dashboard sidecar. Apply it in addition to the operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: schedaudit
labels:
  - pairs:
      app.kubernetes.io/name: schedaudit
resources:
  - pod-monitor.yaml
  - rules.yaml
configMapGenerator:
  - name: schedaudit-dashboard
    files: [schedaudit.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
