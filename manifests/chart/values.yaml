image:
  repository: schedaudit
  tag: "" # Defaults to the chart's appVersion.
  digest: "" # A digest (sha256:…) overrides the tag.
  pullPolicy: ""
  pullSecrets: [] # List the names of Secrets.

clusterName: "" # This names the cluster in alerts.
replicas: 2
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
resources: {} # These are merged into the defaults: requests of 100m and 384Mi, a limit of 2Gi.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

crds:
  install: true # The CRDs are upgraded with the release.
  keep: false # If true, uninstalling keeps the CRDs, and with them your policies.

defaultPolicy:
  enabled: true
  spec: {} # This is the spec of the AuditPolicy `default`. A change here overwrites any edits by kubectl.

admission:
  enabled: false
  certManager: false # If true, cert-manager issues the certificate instead of the operator.

openReports:
  enabled: false # This copies each report for Policy Reporter and Headlamp, and needs their CRD.
  group: auto # Use auto, openreports.io or wgpolicyk8s.io.

monitoring:
  enabled: false # This adds a PodMonitor and a PrometheusRule, and needs the Prometheus operator.
  dashboard: false # This adds a ConfigMap for Grafana's dashboard sidecar.
  labels: {} # Set the labels by which your Prometheus selects these objects.
