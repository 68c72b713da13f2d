{{- $policy := .Values.networkPolicy | default dict -}}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "muster.metadata" (dict "root" . "name" "muster" "namespaced" true) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "muster.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* The policy would otherwise close the ports for metrics and probes. */}}
    - ports:
        - port: metrics
        - port: probes
    - ports:
        - port: supervisors
      from:
        - podSelector:
            matchExpressions:
              - {key: training.kubeflow.org/operator-name, operator: Exists}
          {{- if not .Values.singleNamespace }}
          namespaceSelector: {}
          {{- end }}
        {{- with $policy.alsoFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
