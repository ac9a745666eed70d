# With no pod network, Prometheus and kube-state-metrics run only on the host network or outside the cluster.
groups:
  - name: kubemend-calico-install
    rules:
      # The second form catches a DaemonSet whose pods are refused, which may have no status at all.
      - alert: CalicoNodeNotRunning
        expr: |
          max by (cluster, namespace, daemonset) (
            kube_daemonset_status_number_ready{daemonset=~"calico-node|canal|rke2-canal"}
              < kube_daemonset_status_desired_number_scheduled{daemonset=~"calico-node|canal|rke2-canal"}
            or kube_daemonset_status_number_ready{daemonset=~"calico-node|canal|rke2-canal"} == 0
          )
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.daemonset }} in {{ $labels.namespace }} is not ready on every node"
          description: An installer may have stopped before all of Calico's parts were made.
          runbook_url: docs/causes/calico.md#calico-install

      # A node turns Ready once the CNI config is written, even if calico-node never starts.
      - alert: PodsWaitForNetwork
        expr: |
          count by (cluster, node) (
            (kube_pod_container_status_waiting_reason{reason="ContainerCreating"} == 1)
            * on (cluster, namespace, pod) group_left (node)
              max by (cluster, namespace, pod, node) (kube_pod_info{host_network="false", pod_ip=""})
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Pods on {{ $labels.node }} get no address"
          description: They stay in ContainerCreating, as under a half-installed CNI. A volume that does not mount looks the same.
          runbook_url: docs/causes/calico.md#calico-install
