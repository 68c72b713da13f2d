{{/*
The RBAC rules. src/muster/install/rbac.py has the same ones, each with its reason, and a test holds
the two equal. Each template takes the list of the chosen kinds, unless it says otherwise.
*/}}

{{/* The API group of one kind. */}}
{{- define "muster.group" -}}
{{- has . (list "BatchJob" "ScheduledJob") | ternary "muster.dev" "kubeflow.org" -}}
{{- end }}

{{/* The CRDs' names, as a YAML list. */}}
{{- define "muster.crdNames" }}
{{- range . }}
- {{ lower . }}s.{{ include "muster.group" . }}
{{- end }}
{{- end }}

{{/* One rule for each API group. It takes a dict of `kinds`, `verbs`, and optionally `subresource`. */}}
{{- define "muster.kindRules" }}
{{- range $group := list "kubeflow.org" "muster.dev" }}
{{- $resources := list }}
{{- range $.kinds }}
  {{- if eq (include "muster.group" .) $group }}
    {{- $resources = append $resources (print (lower .) "s" ($.subresource | default "")) }}
  {{- end }}
{{- end }}
{{- with $resources }}
- apiGroups: [{{ $group }}]
  resources: [{{ join ", " . }}]
  verbs: [{{ $.verbs }}]
{{- end }}
{{- end }}
{{- end }}

{{- define "muster.operatorRules" }}
{{- include "muster.kindRules" (dict "kinds" . "verbs" "get, list, watch") }}
{{- include "muster.kindRules" (dict "kinds" (without . "ScheduledJob") "verbs" "create, patch, delete") }}
{{- include "muster.kindRules" (dict "kinds" . "subresource" "/status" "verbs" "update") }}
{{- include "muster.kindRules" (dict "kinds" . "subresource" "/finalizers" "verbs" "update") }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch{{ if has "ScheduledJob" . }}, create, patch, delete{{ end }}]
- apiGroups: [""]
  resources: [pods, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [patch]
{{- if has "MPIJob" . }}
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch, create, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, patch]
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [create]
{{- end }}
{{- if has "PyTorchJob" . }}
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- end }}

{{- define "muster.clusterRules" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
  resourceNames:
  {{- include "muster.crdNames" . | trim | nindent 4 }}
- apiGroups: [kueue.x-k8s.io]
  resources: [resourceflavors, workloadpriorityclasses]
  verbs: [get]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list]
{{- end }}

{{- define "muster.electionRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update]
{{- end }}

{{- define "muster.releaseRules" }}
{{- include "muster.kindRules" (dict "kinds" (without . "ScheduledJob") "verbs" "get, list, patch") }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, patch]
{{- if has "ScheduledJob" . }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, patch]
- apiGroups: [muster.dev]
  resources: [scheduledjobs]
  verbs: [list]
{{- end }}
{{- end }}

{{- define "muster.viewRules" }}
{{- include "muster.kindRules" (dict "kinds" . "verbs" "get, list, watch") }}
{{- include "muster.kindRules" (dict "kinds" . "subresource" "/status" "verbs" "get") }}
- apiGroups: [kueue.x-k8s.io]
  resources: [localqueues, workloads]
  verbs: [get, list, watch]
{{- end }}

{{- define "muster.editRules" }}
{{- include "muster.viewRules" . }}
{{- include "muster.kindRules" (dict "kinds" . "verbs" "create, update, patch, delete, deletecollection") }}
{{- include "muster.kindRules" (dict "kinds" (without . "TFJob" "XGBoostJob" "MPIJob" "MXJob" "BatchJob" "ScheduledJob") "subresource" "/scale" "verbs" "get, update, patch") }}
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [get, list, watch]
{{- end }}

{{/*
A role and its binding. It takes a dict of `root`, `name`, `rules`, the service `account`, and
optionally `annotations`. Without `namespaced`, they are a ClusterRole and a ClusterRoleBinding.
*/}}
{{- define "muster.grant" }}
{{- $kind := .namespaced | default false | ternary "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "muster.metadata" . | nindent 2 }}
rules:
  {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "muster.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
