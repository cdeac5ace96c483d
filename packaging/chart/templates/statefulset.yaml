{{- $resources := deepCopy .Values.resources }}
{{- if .Values.gpusPerReplica }}
{{- $_ := merge $resources (dict "limits" (dict "nvidia.com/gpu" .Values.gpusPerReplica)) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "rsinfer.labels" . | nindent 4 }}
spec:
  serviceName: {{ .Release.Name | quote }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "rsinfer.labels" . | nindent 6 }}
  # Nothing here depends on `config` or `replicas`: running pods apply those without a restart.
  template:
    metadata:
      labels: {{- include "rsinfer.labels" . | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watch
          image: {{ required "set image to the one that packaging/Containerfile makes" .Values.image | quote }}
          args: [watch, /etc/rsinfer/cameras.yaml, --replica, $(POD_NAME)]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: XDG_CACHE_HOME, value: /cache}
          {{- with .Values.secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rsinfer, readOnly: true}
            - {name: engines, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.modelsClaim }}
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
            {{- if .Values.secret }}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name | quote }}}
        - name: engines
          {{- if .Values.engineCache.shared }}
          persistentVolumeClaim: {claimName: {{ .Release.Name }}-engines}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.modelsClaim }}
        - name: models
          persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
        {{- end }}
        {{- with .Values.secret }}
        - name: secrets
          secret: {secretName: {{ quote . }}}
        {{- end }}
