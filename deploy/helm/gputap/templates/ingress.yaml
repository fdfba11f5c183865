{{- if and .Values.server.enabled .Values.ingress.enabled }}
{{- $host := required "ingress.host is not set; give the name that browsers will use" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "gputap.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gputap.labels" (list . "server") | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "gputap.name" . }}, port: {name: https}}}
{{- end }}
