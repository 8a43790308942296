{{- $deployment := first (include "schedaudit.read" (list . "base/deployment.yaml") | fromJson).items }}
{{- $template := $deployment.spec.template }}
{{- $pod := $template.spec }}
{{- $container := first $pod.containers }}

{{- with .Values }}
{{- $_ := set $deployment.spec "replicas" .replicas }}

{{- $version := ternary (print ":" (.image.tag | default $.Chart.AppVersion)) (print "@" .image.digest) (empty .image.digest) }}
{{- $_ := set $container "image" (print .image.repository $version) }}
{{- with .image.pullPolicy }}{{ $_ := set $container "imagePullPolicy" . }}{{ end }}
{{- range .image.pullSecrets }}
{{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}

{{- if .admission.enabled }}
{{- $_ := set $container "args" (append $container.args "--admission-address=:9443") }}
{{- $_ := set $container "ports" (append $container.ports (dict "name" "admission" "containerPort" 9443)) }}
{{- end }}
{{- if .openReports.enabled }}
{{- $_ := set $container "args" (append $container.args (print "--openreports=" .openReports.group)) }}
{{- end }}
{{- with .clusterName }}{{ $_ := set $container "args" (append $container.args (print "--cluster-name=" .)) }}{{ end }}
{{- $_ := set $container "args" (concat $container.args .extraArgs) }}
{{- $_ := set $container "env" (concat $container.env .extraEnv) }}
{{- $_ := set $container "volumeMounts" (concat $container.volumeMounts .extraVolumeMounts) }}
{{- $_ := set $pod "volumes" (concat $pod.volumes .extraVolumes) }}

{{- $_ := mergeOverwrite $container.resources .resources }}
{{- $_ := mergeOverwrite $pod.nodeSelector .nodeSelector }}
{{- $_ := merge $template.metadata.labels .podLabels }}
{{- range $field, $value := pick . "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}{{ $_ := set $pod $field $value }}{{ end }}
{{- end }}
{{- with .podAnnotations }}{{ $_ := set $template.metadata "annotations" . }}{{ end }}
{{- end }}
{{ toYaml $deployment }}
