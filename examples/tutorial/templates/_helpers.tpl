{{- define "tag-check.fullname" -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 59 | trimSuffix "-" }}
{{- end }}

{{- define "tag-check.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "tag-check.labels" -}}
{{ include "tag-check.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}
