groups:
  - name: kubemend-calico-vxlan
    rules:
      # A working VXLAN device has node_network_up 0, so only its presence tells.
      # A missing device is a fault only where one is wanted: a peer has it, this node had it, or
      # kubemend:vxlan_expected is recorded. Only the last catches a cluster that was broken from birth.
      - alert: CalicoVxlanDeviceMissing
        expr: |
          (
            group by (cluster, job, instance, node) (node_network_info)
            unless on (cluster, job, instance) node_network_info{device="vxlan.calico"}
          )
          and on (cluster, job, instance)
          (
            node_network_info and on (cluster, job) node_network_info{device="vxlan.calico"}
            or max_over_time(node_network_info{device="vxlan.calico"}[1d])
            or node_network_info and on (cluster) kubemend:vxlan_expected
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has no vxlan.calico device"
          description: Pods on this node cannot reach pods on other nodes, although the node may be Ready.
          runbook_url: docs/causes/calico.md#calico-vxlan

      # The first thing that anyone sees of a broken overlay, whatever its cause.
      - alert: DnsCacheCannotReachUpstream
        expr: sum by (cluster, job, instance, node) (rate(coredns_forward_healthcheck_broken_total[5m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The DNS server at {{ $labels.instance }} reaches none of its upstreams"
          description: On nodelocaldns, this often means that pod traffic between nodes is broken.
          runbook_url: docs/causes/calico.md#calico-vxlan
