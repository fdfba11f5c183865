{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $name := include "gputap.name" . }}
{{- $isStateless := include "gputap.isStateless" . }}
{{- if and (gt (int $server.replicas) 1) (not $isStateless) }}
{{- fail "replicas cannot share SQLite or a folder; set server.database.existingSecret and server.s3.url, or leave server.replicas at 1" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-server
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "server") | nindent 4 }}
spec:
  replicas: {{ $server.replicas }}
  strategy:
    type: {{ if $isStateless }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels: {{- include "gputap.selector" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gputap.labels" (list . "server") | nindent 8 }}
      annotations: {{ toJson $server.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      {{- include "gputap.placement" $server | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "gputap.selector" (list . "server") | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          {{- include "gputap.image" . | nindent 10 }}
          args:
            - server
            - --listen=0.0.0.0:8443
            - --data=/var/lib/gputap/server
            - --tls-cert=/etc/gputap/tls/tls.crt
            - --tls-key=/etc/gputap/tls/tls.key
            - --admin-token-file=/etc/gputap/tokens/admin
            - --join-token-file=/etc/gputap/tokens/join
            - --reader-memory={{ $server.readerMemory }}
            {{- if .Values.ingress.enabled }}
            - {{ printf "--behind-proxy=https://%s" .Values.ingress.host | quote }}
            {{- end }}
            {{- with $server.s3.url }}
            - {{ printf "--s3=%s" . | quote }}
            {{- end }}
            {{- with $server.retention }}
            - {{ printf "--retention=%s" . | quote }}
            {{- end }}
            {{- range $server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- with $server.database.existingSecret }}
            - name: GPUTAP_DATABASE
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
            {{- end }}
            {{- with $server.webhook.existingSecret }}
            - name: GPUTAP_WEBHOOK
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
            - name: GPUTAP_WEBHOOK_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: secret, optional: true}}
            {{- end }}
            {{- range $server.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- with $server.s3.existingSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          ports: [{name: https, containerPort: 8443}]
          # /healthz fails while the database is away, which a restart would not mend.
          startupProbe: {tcpSocket: {port: https}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {tcpSocket: {port: https}, periodSeconds: 20}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 4
          resources: {{ toJson $server.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/gputap}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/gputap/tls, readOnly: true}
            - {name: tokens, mountPath: /etc/gputap/tokens, readOnly: true}
      volumes:
        - name: data
          {{- if $isStateless }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ $server.persistence.existingClaim | default $name | quote }}}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        - name: tls
          secret: {secretName: {{ include "gputap.tls" . | quote }}, defaultMode: 0440}
        - name: tokens
          secret: {secretName: {{ include "gputap.tokens" . | quote }}, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "server") | nindent 4 }}
  annotations: {{ toJson $server.service.annotations }}
spec:
  type: {{ $server.service.type }}
  selector: {{- include "gputap.selector" (list . "server") | nindent 4 }}
  ports: [{name: https, port: {{ $server.service.port }}, targetPort: https, appProtocol: https}]
{{- if not (or $isStateless $server.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "server") | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $server.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ quote $server.persistence.size }}}}
{{- end }}
{{- if gt (int $server.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "server") | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "gputap.selector" (list . "server") | nindent 6 }}
{{- end }}
{{- end }}
