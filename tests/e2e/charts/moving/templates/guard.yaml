{{- $namespace := .Release.Namespace }}
{{- $host := printf "guard.%s.svc" $namespace }}
{{- $tls := .Values.tls }}
{{- $bundle := "" }}

{{- if has $tls (list "gen-ca" "self-signed" "hook" "lookup") }}
{{- $secrets := dict }}
{{- if eq $tls "lookup" }}
{{- range $name := list .Values.secret "caller" "authority" }}
{{- with lookup "v1" "Secret" $namespace $name }}{{ $_ := set $secrets $name .data }}{{ end }}
{{- end }}
{{- end }}

{{- if not $secrets }}
{{- $ca := genPrivateKey "ecdsa" | genCAWithKey "guard-ca" 365 }}
{{- $pairs := dict .Values.secret (genPrivateKey "ecdsa" | genSignedCertWithKey "guard" nil (list $host) 365 $ca) }}
{{- if eq $tls "self-signed" }}
{{- $ca = genPrivateKey "ecdsa" | genSelfSignedCertWithKey "guard" nil (list $host) 365 }}
{{- $pairs = dict .Values.secret $ca }}
{{- else }}
{{- $_ := set $pairs "caller" (genPrivateKey "ecdsa" | genSignedCertWithKey "caller" nil nil 365 $ca) }}
{{- end }}
{{- if eq $tls "lookup" }}{{ $_ := set $pairs "authority" $ca }}{{ end }}
{{- range $name, $pair := $pairs }}
{{- $_ := set $secrets $name (dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) "ca.crt" (b64enc $ca.Cert)) }}
{{- end }}
{{- end }}

{{- $bundle = index $secrets .Values.secret "ca.crt" }}
{{- range $name, $data := $secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  {{- if eq $tls "hook" }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
  {{- end }}
type: {{ $.Values.secretType }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: guard
spec:
  selector: {app: guard}
  ports:
    - {port: 443, targetPort: 9443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard
spec:
  {{- if .Values.idle }}
  replicas: 0
  {{- end }}
  selector:
    matchLabels: {app: guard}
  template:
    metadata:
      labels: {app: guard}
    spec:
      containers:
        - name: server
          image: example.com/guard:1
          ports:
            - containerPort: 9443
          volumeMounts:
            - {name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs}
      volumes:
        - name: tls
          secret:
            secretName: {{ .Values.secret }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $namespace }}-guard
  {{- if eq $tls "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $namespace }}/guard
  {{- end }}
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 30
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ $namespace }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
    clientConfig:
      {{- with $bundle }}
      caBundle: {{ . }}
      {{- end }}
      service:
        name: guard
        namespace: {{ $namespace }}
