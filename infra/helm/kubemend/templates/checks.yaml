{{- /* Values that fit the schema one by one, and together would install something that cannot work. */ -}}
{{- $values := .Values }}

{{- range $key, $instead := dict "listen" "port" "tls" "tls.existingSecret" }}
{{- if hasKey $values.config $key }}
{{- fail (printf "The chart sets config.%s. Use %s." $key $instead) }}
{{- end }}
{{- end }}
{{- if or (dig "policy" "mode" "" $values.config) (dig "policy" "mode" "" $values.cluster) }}
{{- fail "Set the mode with the value `mode`, so that the service account's rights follow it." }}
{{- end }}

{{- if eq $values.mode "observe" }}
{{- range $scope := list $values.config $values.cluster }}
{{- range $name, $playbook := dig "policy" "playbooks" dict $scope }}
{{- if ne (dig "mode" "observe" $playbook) "observe" }}
{{- fail (printf "In observe mode the service account can write nothing, so %s cannot have a mode of its own. Use mode=approve." $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $values.rbac.extraRules }}
{{- if without .verbs "get" "list" "watch" }}
{{- fail "In observe mode, rbac.extraRules may have only the verbs get, list and watch." }}
{{- end }}
{{- end }}
{{- end }}

{{- if include "kubemend.hasProbes" . }}
{{- if has (include "kubemend.probeNamespace" .) (concat (list .Release.Namespace "default" "kube-system") $values.rbac.systemNamespaces) }}
{{- fail "probes.namespace must be the probes' own: kubemend may exec into every pod there, and the admission policy refuses all others." }}
{{- end }}
{{- end }}

{{- if and $values.scale.enabled (not $values.existingSecret) }}
{{- fail "scale.enabled needs existingSecret, with the tokens, store-url (postgres://…) and queue-url (redis://…)." }}
{{- end }}
{{- if and $values.scale.enabled (not $values.tokenRoles) (not $values.config.tokens) }}
{{- fail "scale.enabled needs tokenRoles or config.tokens: each replica would generate tokens of its own." }}
{{- end }}
{{- if and (not $values.scale.enabled) (eq $values.persistence.type "local") (not $values.persistence.local.node) }}
{{- fail "persistence.type=local needs persistence.local.node, the node that has the folder." }}
{{- end }}

{{- with $values.alertmanagerConfig }}
{{- if .enabled }}
{{- if eq .matcherStrategy "OnNamespace" }}
{{- fail "By default the Prometheus operator gives an AlertmanagerConfig only the alerts of its own namespace, and alerts about nodes have none. Set spec.alertmanagerConfigMatcherStrategy.type on the Alertmanager to None or OnNamespaceExceptForAlertmanagerNamespace, and alertmanagerConfig.matcherStrategy to the same. Or copy the route in infra/alertmanager/alertmanager.yaml." }}
{{- end }}
{{- if and (ne .matcherStrategy "None") (not .namespace) }}
{{- fail "With this matcherStrategy, alertmanagerConfig.namespace must be the Alertmanager's own." }}
{{- end }}
{{- if not (and $values.existingSecret (has "sender" $values.tokenRoles)) }}
{{- fail "alertmanagerConfig needs existingSecret with a sender-token, which Alertmanager reads too." }}
{{- end }}
{{- end }}
{{- end }}
