{{- define "kubemend.name" -}}
{{- ternary .Release.Name (printf "%s-kubemend" .Release.Name) (contains "kubemend" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, which two releases of one name must not share. */}}
{{- define "kubemend.globalName" -}}
{{ include "kubemend.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "kubemend.selector" -}}
app.kubernetes.io/name: kubemend
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubemend.labels" -}}
{{ include "kubemend.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ name namespace). An empty namespace is for a cluster-wide object. */}}
{{- define "kubemend.metadata" -}}
name: {{ index . 1 | quote }}
{{- with index . 2 }}
namespace: {{ . | quote }}
{{- end }}
labels:
  {{- include "kubemend.labels" (first .) | nindent 2 }}
{{- end }}

{{/* The component that serves the API, and the account that does. */}}
{{- define "kubemend.front" -}}
{{ ternary "api" "server" .Values.scale.enabled }}
{{- end }}

{{/* At scale, the pods that face the network get an account that can only read. */}}
{{- define "kubemend.apiAccount" -}}
{{ include "kubemend.name" . }}{{ if .Values.scale.enabled }}-api{{ end }}
{{- end }}

{{/* "true", or empty. */}}
{{- define "kubemend.hasProbes" -}}
{{- if ternary .Values.probes.enabled (ne .Values.mode "observe") (kindIs "bool" .Values.probes.enabled) }}true{{ end }}
{{- end }}

{{- define "kubemend.probeNamespace" -}}
{{ .Values.probes.namespace | default (printf "%s-probes" (include "kubemend.name" .)) }}
{{- end }}

{{- define "kubemend.scheme" -}}
{{ if .Values.tls.existingSecret }}https{{ else }}http{{ end }}
{{- end }}

{{- define "kubemend.serviceHost" -}}
{{ include "kubemend.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}
