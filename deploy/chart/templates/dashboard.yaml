{{- if .Values.grafanaDashboard }}
{{- $labels := dict "grafana_dashboard" "1" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "muster.metadata" (dict "root" . "name" "muster-dashboard" "namespaced" true "labels" $labels) | nindent 2 }}
data:
  muster.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
