{{- $namespace := .Release.Namespace }}
{{- with .Values.account }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: extra
  labels:
    team: {{ . }}
{{- end }}
{{- if .Values.rbac }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $namespace }}-reader
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $namespace }}-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $namespace }}-reader}
subjects:
  - {kind: ServiceAccount, name: default, namespace: {{ $namespace }}}
{{- end }}
