rule_files: [calico-vxlan.rules.yaml]
evaluation_interval: 30s

tests:
  - name: a peer has the device
    interval: 30s
    input_series:
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="eth0"}
        values: 1x20
      - series: node_network_info{cluster="prod", job="node", instance="n2", device="eth0"}
        values: 1x20
      - series: node_network_info{cluster="prod", job="node", instance="n2", device="vxlan.calico"}
        values: 1x20
    alert_rule_test:
      - alertname: CalicoVxlanDeviceMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: prod, job: node, instance: n1 }
            exp_annotations:
              summary: n1 has no vxlan.calico device
              description: Pods on this node cannot reach pods on other nodes, although the node may be Ready.
              runbook_url: docs/causes/calico.md#calico-vxlan

  - name: every node loses the device, and later gets it back
    interval: 30s
    input_series:
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="eth0"}
        values: 1x20
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="vxlan.calico"}
        values: 1x3 stale _x9 1x6
      - series: node_network_info{cluster="prod", job="node", instance="n2", device="eth0"}
        values: 1x20
      - series: node_network_info{cluster="prod", job="node", instance="n2", device="vxlan.calico"}
        values: 1x3 stale _x9 1x6
    alert_rule_test:
      - alertname: CalicoVxlanDeviceMissing
        eval_time: 2m30s
        exp_alerts: []
      - alertname: CalicoVxlanDeviceMissing
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: prod, job: node, instance: n1 }
            exp_annotations:
              summary: n1 has no vxlan.calico device
              description: Pods on this node cannot reach pods on other nodes, although the node may be Ready.
              runbook_url: docs/causes/calico.md#calico-vxlan
          - exp_labels: { severity: critical, cluster: prod, job: node, instance: n2 }
            exp_annotations:
              summary: n2 has no vxlan.calico device
              description: Pods on this node cannot reach pods on other nodes, although the node may be Ready.
              runbook_url: docs/causes/calico.md#calico-vxlan
      - alertname: CalicoVxlanDeviceMissing
        eval_time: 9m
        exp_alerts: []

  - name: broken from birth, and declared to use VXLAN
    interval: 30s
    input_series:
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="eth0"}
        values: 1x20
      - series: kubemend:vxlan_expected{cluster="prod"}
        values: 1x20
    alert_rule_test:
      - alertname: CalicoVxlanDeviceMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: prod, job: node, instance: n1 }
            exp_annotations:
              summary: n1 has no vxlan.calico device
              description: Pods on this node cannot reach pods on other nodes, although the node may be Ready.
              runbook_url: docs/causes/calico.md#calico-vxlan

  - name: an IPIP cluster and a database host, beside a cluster with VXLAN
    interval: 30s
    input_series:
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="eth0"}
        values: 1x20
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="tunl0"}
        values: 1x20
      - series: node_network_info{cluster="edge", job="databases", instance="db", device="eth0"}
        values: 1x20
      - series: node_network_info{cluster="edge", job="node", instance="e1", device="vxlan.calico"}
        values: 1x20
    alert_rule_test:
      - alertname: CalicoVxlanDeviceMissing
        eval_time: 5m
        exp_alerts: []

  - name: a node that is no longer scraped
    interval: 30s
    input_series:
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="eth0"}
        values: 1x3 stale
      - series: node_network_info{cluster="prod", job="node", instance="n1", device="vxlan.calico"}
        values: 1x3 stale
      - series: node_network_info{cluster="prod", job="node", instance="n2", device="vxlan.calico"}
        values: 1x20
    alert_rule_test:
      - alertname: CalicoVxlanDeviceMissing
        eval_time: 5m
        exp_alerts: []

  - name: one DNS cache keeps losing its upstreams, and another lost them long ago
    interval: 30s
    input_series:
      - series: coredns_forward_healthcheck_broken_total{instance="n1:9253"}
        values: 0+3x20
      - series: coredns_forward_healthcheck_broken_total{instance="n2:9253"}
        values: 7x20
    alert_rule_test:
      - alertname: DnsCacheCannotReachUpstream
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, instance: "n1:9253" }
            exp_annotations:
              summary: The DNS server at n1:9253 reaches none of its upstreams
              description: On nodelocaldns, this often means that pod traffic between nodes is broken.
              runbook_url: docs/causes/calico.md#calico-vxlan
