{{- $namespace := .Release.Namespace }}
{{- $ca := genCA "guard-ca" 365 }}
{{- $pair := genSignedCert "guard" nil (list (printf "guard.%s.svc" $namespace)) 365 $ca }}
apiVersion: v1
kind: Secret
metadata:
  name: guard-tls
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $pair.Cert }}
  tls.key: {{ b64enc $pair.Key }}
  ca.crt: {{ b64enc $ca.Cert }}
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
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: guard}
  template:
    metadata:
      labels: {app: guard}
      annotations:
        checksum/tls: {{ sha256sum $pair.Cert }}
    spec:
      dnsPolicy: Default
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: localhost/webhook:{{ .Values.tag }}
          imagePullPolicy: Never
          {{- if .Values.reload }}
          args: [--reload]
          {{- end }}
          env:
            - {name: NOTE, value: {{ quote .Values.note }}}
          ports:
            - containerPort: 9443
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 9443}
            periodSeconds: 1
            timeoutSeconds: 10
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: guard-tls, defaultMode: 0440}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $namespace }}-guard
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
      caBundle: {{ b64enc $ca.Cert }}
      service:
        name: guard
        namespace: {{ $namespace }}
