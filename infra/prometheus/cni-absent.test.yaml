rule_files: [cni-absent.rules.yaml]
evaluation_interval: 1m

tests:
  - name: only the node that was never Ready, and whose kubelet lives
    interval: 1m
    input_series:
      - series: kube_node_status_condition{cluster="prod", node="new", condition="Ready", status="false"}
        values: 1x10
      - series: kube_node_status_condition{cluster="prod", node="new", condition="Ready", status="true"}
        values: 0x10
      - series: kube_node_status_condition{cluster="prod", node="old", condition="Ready", status="false"}
        values: 0 1x9
      - series: kube_node_status_condition{cluster="prod", node="old", condition="Ready", status="true"}
        values: 1 0x9
      - series: kube_node_status_condition{cluster="prod", node="dead", condition="Ready", status="false"}
        values: 0x10
      - series: kube_node_status_condition{cluster="prod", node="dead", condition="Ready", status="unknown"}
        values: 1x10
    alert_rule_test:
      - alertname: NodeNeverBecameReady
        eval_time: 3m
        exp_alerts: []
      - alertname: NodeNeverBecameReady
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: info, cluster: prod, node: new }
            exp_annotations:
              summary: new has joined, and has not been Ready
              description: Its cluster may have no CNI yet, by design or not.
              runbook_url: docs/causes/network.md#cni-absent
