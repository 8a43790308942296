{{- if .Values.crds.install }}
{{- /* The CRDs are templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- range list "crds/auditpolicies.yaml" "crds/auditreports.yaml" }}
{{ include "schedaudit.print" (list $ . (ternary $kept dict $.Values.crds.keep)) }}
{{- end }}
{{- end }}

{{ include "schedaudit.print" (list . "base/rbac.yaml") }}
{{ include "schedaudit.print" (list . "base/availability.yaml") }}

{{- if .Values.defaultPolicy.enabled }}
{{- $spec := dict "data" (dict "spec" (toYaml .Values.defaultPolicy.spec)) }}
{{ include "schedaudit.print" (list . "base/default-policy.yaml" $spec) }}
{{- end }}
