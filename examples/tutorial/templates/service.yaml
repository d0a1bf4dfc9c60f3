apiVersion: v1
kind: Service
metadata:
  name: {{ include "tag-check.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tag-check.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "tag-check.selectorLabels" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
