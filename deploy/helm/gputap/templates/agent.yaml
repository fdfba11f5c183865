{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $name := printf "%s-agent" (include "gputap.name" .) }}
{{- if not (or .Values.server.enabled (and $agent.serverUrl .Values.tokens.existingSecret)) }}
{{- fail "agents without this release's server need another; set agent.serverUrl and tokens.existingSecret" }}
{{- end }}
{{- $url := $agent.serverUrl | default (printf "https://%s:%d" (include "gputap.host" .) (int .Values.server.service.port)) }}
{{- $hasCa := or .Values.tls.existingSecret (not $agent.serverUrl) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "agent") | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {{- include "gputap.selector" (list . "agent") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gputap.labels" (list . "agent") | nindent 8 }}
      annotations: {{ toJson $agent.podAnnotations }}
    spec:
      hostPID: true
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      hostAliases: {{ toJson $agent.hostAliases }}
      {{- with $agent.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- with $agent.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "gputap.placement" $agent | nindent 6 }}
      containers:
        - name: agent
          {{- include "gputap.image" . | nindent 10 }}
          args:
            - agent
            - {{ printf "--server=%s" $url | quote }}
            - --token-file=/etc/gputap/join
            {{- if $hasCa }}
            - --ca-file=/etc/gputap/ca.crt
            {{- end }}
            - --data=/var/lib/gputap
            - --memory-limit={{ $agent.memoryLimit }}
            - --kube-api=in-cluster
            {{- range $agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: GPUTAP_NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- if $agent.nvidia }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- end }}
            {{- range $agent.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson $agent.resources }}
          securityContext:
            # Kubernetes gives added capabilities to root alone.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: {{ has "SYS_ADMIN" $agent.capabilities }} # which implies it
            capabilities: {drop: [ALL], add: {{ toJson $agent.capabilities }}}
            seccompProfile: {type: {{ $agent.seccompProfile }}}
            # The runtime's profile and label allow tracing only what has the same.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: data, mountPath: /var/lib/gputap}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /etc/gputap, readOnly: true}
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
            {{- range $agent.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: data
          hostPath:
            path: {{ $agent.hostPath | default (printf "/var/lib/gputap/%s/%s" .Release.Namespace .Release.Name) | quote }}
            type: DirectoryOrCreate
        - {name: tmp, emptyDir: {}}
        # Whether a job is frozen, or too near its limit of memory to take the probe.
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - name: credentials
          projected:
            defaultMode: 0400
            sources:
              - secret: {name: {{ include "gputap.tokens" . | quote }}, items: [{key: join, path: join}]}
              {{- if $hasCa }}
              - secret: {name: {{ include "gputap.tls" . | quote }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
        {{- range $agent.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
