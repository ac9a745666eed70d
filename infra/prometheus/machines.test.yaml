rule_files: [machines.rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: 'kubemend_machine_without_node_seconds{instance="a", cluster="prod", machine_namespace="team", machine="stuck"}'
        values: 0+60x12
      - series: 'kubemend_machine_without_node_seconds{instance="b", cluster="prod", machine_namespace="team", machine="stuck"}'
        values: 0+60x12
      - series: 'kubemend_machine_without_node_seconds{instance="a", cluster="prod", machine_namespace="team", machine="joins"}'
        values: 0+60x3 stale
    alert_rule_test:
      - eval_time: 8m
        alertname: MachineWithoutNode
        exp_alerts: []
      - eval_time: 10m
        alertname: MachineWithoutNode
        exp_alerts:
          - exp_labels: { severity: warning, cluster: prod, machine_namespace: team, machine: stuck }
            exp_annotations:
              summary: Machine team/stuck has had no Node for over 8 minutes
              description: "Run: kubemend diagnose --machine team/stuck"
              runbook_url: docs/causes/machine.md#stale-arp
