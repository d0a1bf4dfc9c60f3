{{- $server := .Values.server }}
{{- if not $server.cert }}
{{- $ca := genCA "allocator-ca" 3650 }}
{{- $nameless := genSignedCert "" nil nil 3650 $ca }}
{{- $server = dict "cert" $nameless.Cert "key" $nameless.Key "ca" $ca.Cert }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: allocator-tls
  namespace: {{ .Release.Namespace }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $server.cert }}
  tls.key: {{ b64enc $server.key }}
  ca.crt: {{ b64enc $server.ca }}
---
apiVersion: v1
kind: Secret
metadata:
  name: allocator-client-ca
  namespace: {{ .Release.Namespace }}
data:
  client-ca.crt: {{ .Values.clientCA | default (genCA "allocator-client-ca" 3650).Cert | b64enc }}
