image:
  repository: schedaudit
  tag: "" # The chart's appVersion.
  digest: "" # sha256:…; wins over the tag.
  pullPolicy: ""
  pullSecrets: [] # Names of Secrets.

clusterName: "" # What alerts call this cluster.
replicas: 2
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
resources: {} # Laid over the defaults: requests of 100m and 384Mi, a limit of 2Gi.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

crds:
  install: true # Upgraded with the release.
  keep: false # Whether uninstalling leaves the CRDs, and so your policies.

defaultPolicy:
  enabled: true
  spec: {} # The spec of the AuditPolicy `default`. A change here replaces it whole, edits by kubectl included.

admission:
  enabled: false
  certManager: false # Whether cert-manager, and not the operator, issues the certificate.

monitoring:
  enabled: false # A PodMonitor and a PrometheusRule; needs the Prometheus operator.
  dashboard: false # A ConfigMap for Grafana's dashboard sidecar.
  labels: {} # For these objects: whatever your Prometheus selects them by.
