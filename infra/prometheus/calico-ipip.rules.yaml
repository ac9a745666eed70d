groups:
  - name: kubemend-calico-ipip
    rules:
      # One live peer masks this, and an idle cluster shows nothing.
      - alert: CalicoIpipTunnelGetsNoReplies
        expr: |
          rate(node_network_transmit_packets_total{device="tunl0"}[5m]) > 0
          and rate(node_network_receive_packets_total{device="tunl0"}[5m]) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} sends into tunl0, and nothing comes back"
          description: Something between the nodes may drop IP protocol 4, so that pods on different nodes cannot talk.
          runbook_url: docs/causes/calico.md#calico-ipip

      # With a filter at both ends, a node that does not send is cut off.
      - alert: CalicoIpipKeepaliveUnavailable
        expr: kube_daemonset_status_number_unavailable{daemonset="kubemend-ipip-keepalive"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The IPIP keepalive lacks a pod on {{ $value }} of the nodes"
          description: Tunnels to those nodes stall once the firewall has forgotten them.
          runbook_url: docs/causes/calico.md#calico-ipip
