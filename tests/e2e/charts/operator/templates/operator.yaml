{{- $name := .Release.Name }}
{{- $prefix := .Values.prefix }}
{{- range $job := .Values.hasIdleAccount | ternary (list "main" "idle") (list "main") }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}-{{ $job }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $prefix }}-{{ $job }}}
rules:
  - {apiGroups: [""], resources: [{{ $.Values.reads }}], verbs: [list]}
  {{- if $.Values.binds }}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $prefix }}-{{ $job }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $prefix }}-{{ $job }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}-{{ $job }}, namespace: {{ $.Release.Namespace }}}]
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec:
      serviceAccountName: {{ $name }}-main
      containers:
        - name: operator
          image: example.com/operator:1
          ports: [{containerPort: 9443}]
          {{- if .Values.passesRole }}
          args: [--tenant-role={{ $prefix }}-tenant]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $prefix }}-tenant}
rules: [{apiGroups: [""], resources: [{{ .Values.reads }}], verbs: [get]}]
          {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app: {{ $name }}}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $prefix }}-checks
  {{- if .Values.hook }}
  annotations: {helm.sh/hook: "post-install,post-upgrade"}
  {{- end }}
webhooks:
  - name: checks.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    rules: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]
    clientConfig: {service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}}
{{- if .Values.singletons }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.{{ $prefix }}.example.com}
spec:
  group: {{ $prefix }}.example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: {{ $prefix }}-first}
value: 10
{{- end }}
