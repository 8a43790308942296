{{- $labelled := dict "metadata" (dict "labels" .Values.monitoring.labels) }}
{{- if .Values.monitoring.enabled }}
{{ include "schedaudit.print" (list . "monitoring/pod-monitor.yaml" $labelled) }}
{{ include "schedaudit.print" (list . "monitoring/rules.yaml" $labelled) }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: schedaudit-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "app.kubernetes.io/name" "schedaudit" "grafana_dashboard" "1") .Values.monitoring.labels | toJson }}
data:
  schedaudit.json: {{ .Files.Get "files/monitoring/dashboard.json" | toJson }}
{{- end }}
