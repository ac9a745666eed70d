groups:
  - name: kubemend-machines
    rules:
      # Nothing scrapes a guest that has not joined, so the series comes from kubemend's own watch.
      # Every replica exports it. A join takes two or three minutes, and kubeadm gives up after five.
      - alert: MachineWithoutNode
        expr: max by (cluster, machine_namespace, machine) (kubemend_machine_without_node_seconds) > 480
        labels:
          severity: warning
        annotations:
          summary: "Machine {{ $labels.machine_namespace }}/{{ $labels.machine }} has had no Node for over 8 minutes"
          description: "Run: kubemend diagnose --machine {{ $labels.machine_namespace }}/{{ $labels.machine }}"
          runbook_url: docs/causes/machine.md#stale-arp
