{{- if .Values.server }}
{{- $name := include "kubemend.name" . }}
{{- $port := int .Values.port }}
{{- $parts := list (dict "name" $name "component" "server" "roles" "api,worker,watch" "account" $name "port" $port "replicas" 1) }}
{{- with .Values.scale }}
{{- if .enabled }}
{{- $api := dict "name" (printf "%s-api" $name) "component" "api" "roles" "api" "account" (include "kubemend.apiAccount" $) "port" $port "replicas" .apiReplicas }}
{{- $workerPort := ternary (add1 $port) $port $.Values.hostNetwork }}
{{- $worker := dict "name" (printf "%s-worker" $name) "component" "worker" "roles" "worker,watch" "account" $name "port" $workerPort "replicas" .workerReplicas }}
{{- $parts = list $api $worker }}
{{- end }}
{{- end }}
{{- range $parts }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubemend.metadata" (list $ .name $.Release.Namespace) | nindent 2 }}
spec:
  replicas: {{ .replicas }}
  {{- if eq .component "server" }}
  # One process at a time has the volume.
  strategy: { type: Recreate }
  {{- else if $.Values.hostNetwork }}
  # A new pod needs the port of the one that it replaces.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  {{- end }}
  selector:
    matchLabels:
      {{- include "kubemend.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
  template:
    {{- include "kubemend.pod" (set . "root" $) | nindent 4 }}
{{- if gt (int .replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kubemend.metadata" (list $ .name $.Release.Namespace) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "kubemend.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
{{- end }}
{{- end }}
{{- end }}
