{{/*
Any value that release 0.1.0 lacked may be absent, because `helm upgrade --reuse-values` ignores
this chart's defaults.
*/}}

{{/* The names of the chosen kinds, with commas between them. Chart.yaml lists every kind. */}}
{{- define "muster.kinds" -}}
{{- $choices := .Values.kinds | default dict -}}
{{- $chosen := list -}}
{{- range splitList "," (index .Chart.Annotations "muster.dev/kinds") -}}
  {{- if dig . (dig "others" true $choices) $choices -}}
    {{- $chosen = append $chosen . -}}
  {{- end -}}
{{- end -}}
{{- join "," $chosen | required "kinds: every kind is turned off; set at least one to true" -}}
{{- end }}

{{/* The operator's flags, after `operator --leader-elect`, as a YAML list. */}}
{{- define "muster.flags" -}}
- --namespace={{ if .Values.singleNamespace }}{{ .Release.Namespace }}{{ end }}
- --supervisor-bind-address=:8082
- --supervisor-url=http://muster-supervisors.{{ .Release.Namespace }}.svc:8082
{{- $kinds := include "muster.kinds" . }}
{{- if ne $kinds (index .Chart.Annotations "muster.dev/kinds") }}
- --kinds={{ $kinds }}
{{- end }}
{{- with .Values.initImageRegistry }}
- {{ print "--init-image-registry=" . | quote }}
{{- end }}
{{- range .Values.args }}
{{- if regexMatch "^--?kinds(=|$)" (toString .) }}
{{- fail "args: use the value `kinds` instead of --kinds, so that the CRDs and permissions follow" }}
{{- end }}
- {{ quote . }}
{{- end }}
{{- end }}
