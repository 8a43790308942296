{{- if .Values.admission.enabled }}
{{- range (include "schedaudit.read" (list . "admission/webhook.yaml") | fromJson).items }}
{{- if and $.Values.admission.certManager (eq .kind "ValidatingWebhookConfiguration") }}
{{- $_ := set .metadata "annotations" (dict "cert-manager.io/inject-ca-from" (print $.Release.Namespace "/schedaudit-admission")) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- $tls := ternary "admission-cert-manager/certificate.yaml" "admission/self-signed.yaml" .Values.admission.certManager }}
{{ include "schedaudit.print" (list . $tls) }}
{{- end }}
