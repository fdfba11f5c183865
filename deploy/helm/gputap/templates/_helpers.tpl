{{- define "gputap.name" -}}
{{ ternary .Release.Name (printf "%s-gputap" .Release.Name) (contains "gputap" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "gputap.host" -}}
{{ include "gputap.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "gputap.tokens" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "gputap.name" .)) }}
{{- end }}

{{- define "gputap.tls" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "gputap.name" .)) }}
{{- end }}

{{- define "gputap.isStateless" -}}
{{ if and .Values.server.database.existingSecret .Values.server.s3.url }}true{{ end }}
{{- end }}

{{/* These two take (list . COMPONENT). */}}
{{- define "gputap.selector" -}}
app.kubernetes.io/name: gputap
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "gputap.labels" -}}
{{ include "gputap.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "gputap.image" -}}
{{- $repository := required "image.repository is not set; build deploy/Dockerfile, push it, and name it there" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes .Values.server or .Values.agent. */}}
{{- define "gputap.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
affinity: {{ toJson .affinity }}
{{- end }}
