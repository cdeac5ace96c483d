{{- if not (and .Values.config.models .Values.config.cameras) }}
{{- fail "config needs models and cameras, as in cameras.yaml" }}
{{- end }}
{{- $own := dict "replicas" (max 1 (int .Values.replicas)) "metrics" "0.0.0.0:9464" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "rsinfer.labels" . | nindent 4 }}
data:
  cameras.yaml: |
    {{- mergeOverwrite (deepCopy .Values.config) $own | toYaml | nindent 4 }}
