apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "rsinfer.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "rsinfer.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
