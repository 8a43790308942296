{{/*
The chart holds no manifests of its own: files/ links to those that kustomize installs, so the two cannot drift apart.
*/}}

{{/* Given the root context and a path under files/, return {"items": [its objects, moved to the release's namespace]}. */}}
{{- define "schedaudit.read" -}}
{{- $root := index . 0 -}}
{{- $path := print "files/" (index . 1) -}}
{{- $namespace := $root.Release.Namespace -}}
{{- $text := $root.Files.Get $path | required (print $path " is missing: check the chart out with its symbolic links") -}}
{{- $text = $text | replace "namespace: schedaudit" (print "namespace: " (quote $namespace)) -}}
{{- $text = $text | replace "[kube-system, schedaudit]" (list "kube-system" $namespace | toJson) -}}
{{- $text = $text | replace ".schedaudit.svc" (print "." $namespace ".svc") -}}
{{- $clusterScoped := list "ClusterRole" "ClusterRoleBinding" "CustomResourceDefinition" "ValidatingWebhookConfiguration" -}}
{{- $items := list -}}
{{- range splitList "\n---\n" $text -}}
  {{- $object := fromYaml . -}}
  {{- $_ := merge $object.metadata (dict "labels" (dict "app.kubernetes.io/name" "schedaudit")) -}}
  {{- if not (has $object.kind $clusterScoped) }}{{ $_ := set $object.metadata "namespace" $namespace }}{{ end -}}
  {{- $items = append $items $object -}}
{{- end -}}
{{- dict "items" $items | toJson -}}
{{- end -}}

{{/* Given the root context, a path under files/ and optional fields to merge into each object, print the objects. */}}
{{- define "schedaudit.print" -}}
{{- $overlay := index (append . dict) 2 -}}
{{- range (include "schedaudit.read" . | fromJson).items }}
---
{{ mergeOverwrite . (deepCopy $overlay) | toYaml }}
{{- end }}
{{- end -}}
