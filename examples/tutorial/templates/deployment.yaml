{{- $name := include "tag-check.fullname" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tag-check.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  # Gives the Service time to learn of a new pod.
  minReadySeconds: 2
  selector:
    matchLabels:
      {{- include "tag-check.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tag-check.labels" . | nindent 8 }}
      annotations:
        # The server reads its certificate once, so a new one must restart it.
        checksum/tls: {{ include (print $.Template.BasePath "/webhook.yaml") . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          command: [python3, /app/server.py]
          args:
            - --tls-cert-file=/tls/tls.crt
            - --tls-private-key-file=/tls/tls.key
          ports:
            - name: https
              containerPort: 8443
          readinessProbe:
            httpGet:
              scheme: HTTPS
              port: https
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: app
              mountPath: /app
              readOnly: true
            - name: tls
              mountPath: /tls
              readOnly: true
      volumes:
        - name: app
          configMap:
            name: {{ $name }}
        - name: tls
          secret:
            secretName: {{ $name }}-tls
