apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: schedaudit
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: schedaudit
  podMetricsEndpoints:
    - port: metrics
