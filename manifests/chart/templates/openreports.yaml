{{- if .Values.openReports.enabled }}
{{ include "schedaudit.print" (list . "openreports/rbac.yaml") }}
{{- end }}
