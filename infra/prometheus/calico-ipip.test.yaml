rule_files:
  - calico-ipip.rules.yaml

tests:
  - name: only a tunnel that sends and receives nothing fires
    interval: 1m
    input_series:
      # Stalled from minute 5 on.
      - { series: 'node_network_transmit_packets_total{instance="n1",device="tunl0"}', values: 0+60x20 }
      - { series: 'node_network_receive_packets_total{instance="n1",device="tunl0"}', values: 0+60x5 300x14 }
      # Working.
      - { series: 'node_network_transmit_packets_total{instance="n2",device="tunl0"}', values: 0+60x20 }
      - { series: 'node_network_receive_packets_total{instance="n2",device="tunl0"}', values: 0+60x20 }
      # Unused, as wherever the kernel module is loaded.
      - { series: 'node_network_transmit_packets_total{instance="n3",device="tunl0"}', values: 0x20 }
      - { series: 'node_network_receive_packets_total{instance="n3",device="tunl0"}', values: 0x20 }
      # Another device.
      - { series: 'node_network_transmit_packets_total{instance="n3",device="eth1"}', values: 0+60x20 }
      - { series: 'node_network_receive_packets_total{instance="n3",device="eth1"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 8m
        alertname: CalicoIpipTunnelGetsNoReplies
      - eval_time: 15m
        alertname: CalicoIpipTunnelGetsNoReplies
        exp_alerts:
          - exp_labels: { severity: critical, instance: n1, device: tunl0 }
            exp_annotations:
              summary: n1 sends into tunl0, and nothing comes back
              description: Something between the nodes may drop IP protocol 4, so that pods on different nodes cannot talk.
              runbook_url: docs/causes/calico.md#calico-ipip

  - name: the keepalive may take a moment to start, but not stay down
    interval: 1m
    input_series:
      - series: 'kube_daemonset_status_number_unavailable{daemonset="kubemend-ipip-keepalive"}'
        values: 3 3 0 0 0 0 0 1x10
      - series: 'kube_daemonset_status_number_unavailable{daemonset="other"}'
        values: 1x17
    alert_rule_test:
      - eval_time: 6m
        alertname: CalicoIpipKeepaliveUnavailable
      - eval_time: 14m
        alertname: CalicoIpipKeepaliveUnavailable
        exp_alerts:
          - exp_labels: { severity: warning, daemonset: kubemend-ipip-keepalive }
            exp_annotations:
              summary: The IPIP keepalive lacks a pod on 1 of the nodes
              description: Tunnels to those nodes stall once the firewall has forgotten them.
              runbook_url: docs/causes/calico.md#calico-ipip
