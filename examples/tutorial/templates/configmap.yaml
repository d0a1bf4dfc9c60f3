apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tag-check.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tag-check.labels" . | nindent 4 }}
data:
  server.py: |
    {{- .Files.Get "files/server.py" | nindent 4 }}
