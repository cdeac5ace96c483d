{{- define "rsinfer.labels" -}}
app.kubernetes.io/name: rsinfer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
