groups:
  - name: kubemend-cni-absent
    rules:
      # "false" is the kubelet's own word, where a dead one gives "unknown". The series carries no message,
      # so only a diagnosis tells a missing CNI from a half-installed one.
      - alert: NodeNeverBecameReady
        expr: |
          max by (cluster, node) (kube_node_status_condition{condition="Ready", status="false"}) == 1
          unless on (cluster, node)
            max_over_time(kube_node_status_condition{condition="Ready", status="true"}[1d]) == 1
        for: 5m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.node }} has joined, and has not been Ready"
          description: Its cluster may have no CNI yet, by design or not.
          runbook_url: docs/causes/network.md#cni-absent
