{{- $namespace := .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $namespace }}-configmaps
webhooks:
  - name: configmaps.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ $namespace }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
    clientConfig:
      service:
        name: server
        namespace: {{ $namespace }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.{{ $namespace }}.widgets.example.com
spec:
  group: {{ $namespace }}.widgets.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service:
          name: server
          namespace: {{ $namespace }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.{{ $namespace }}.reports.example.com
spec:
  group: {{ $namespace }}.reports.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 10
  service:
    name: server
    namespace: {{ $namespace }}
