{{- /* Agents and the database hold these too, so they are made once and outlive the release. */}}
{{- if and .Values.server.enabled (not .Values.tokens.existingSecret) }}
{{- $name := include "gputap.tokens" . }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "server") | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  admin: {{ $old.admin | default (randAlphaNum 48 | b64enc) | quote }}
  join: {{ $old.join | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
{{- if and .Values.server.enabled (not .Values.tls.existingSecret) }}
{{- $name := include "gputap.tls" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
{{- $host := include "gputap.host" . }}
{{- $ca := genCA "gputap" 3650 }}
{{- $own := genSignedCert "gputap server" (list "127.0.0.1") (list $host "localhost") 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "server") | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
