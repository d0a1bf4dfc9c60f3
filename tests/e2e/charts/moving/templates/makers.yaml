{{- $namespace := .Release.Namespace }}
{{- if eq .Values.tls "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: guard
spec:
  secretName: {{ .Values.secret }}
  dnsNames: [guard.{{ $namespace }}.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: self-signed}
{{- else if eq .Values.tls "certgen" }}
{{- $create := list (printf "--host=guard.%s.svc" $namespace) "--cert-name=tls.crt" "--key-name=tls.key" }}
{{- range $verb, $flags := dict "create" $create "patch" (list (printf "--webhook-name=%s-guard" $namespace) "--patch-mutating=false") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $verb }}
  annotations:
    helm.sh/hook: {{ eq $verb "create" | ternary "pre-install,pre-upgrade" "post-install,post-upgrade" }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: certgen
          image: example.com/certgen:1
          args: {{ concat (list $verb (printf "--secret-name=%s" $.Values.secret)) $flags | toJson }}
{{- end }}
{{- end }}
