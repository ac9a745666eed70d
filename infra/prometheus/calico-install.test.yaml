rule_files: [calico-install.rules.yaml]
evaluation_interval: 1m

tests:
  - name: one install stands still, one has no pods at all, and one finishes in time
    interval: 1m
    input_series:
      - series: kube_daemonset_status_desired_number_scheduled{cluster="stuck", namespace="kube-system", daemonset="calico-node"}
        values: 3x15
      - series: kube_daemonset_status_number_ready{cluster="stuck", namespace="kube-system", daemonset="calico-node"}
        values: 1x15
      - series: kube_daemonset_status_desired_number_scheduled{cluster="refused", namespace="kube-system", daemonset="calico-node"}
        values: 0x15
      - series: kube_daemonset_status_number_ready{cluster="refused", namespace="kube-system", daemonset="calico-node"}
        values: 0x15
      - series: kube_daemonset_status_desired_number_scheduled{cluster="fine", namespace="kube-system", daemonset="calico-node"}
        values: 3x15
      - series: kube_daemonset_status_number_ready{cluster="fine", namespace="kube-system", daemonset="calico-node"}
        values: 0 0 1 2 3x11
    alert_rule_test:
      - alertname: CalicoNodeNotRunning
        eval_time: 5m
        exp_alerts: []
      - alertname: CalicoNodeNotRunning
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: stuck, namespace: kube-system, daemonset: calico-node }
            exp_annotations: &notRunning
              summary: calico-node in kube-system is not ready on every node
              description: An installer may have stopped before all of Calico's parts were made.
              runbook_url: docs/causes/calico.md#calico-install
          - exp_labels:
              { severity: critical, cluster: refused, namespace: kube-system, daemonset: calico-node }
            exp_annotations: *notRunning

  - name: Canal's DaemonSets count, since they run calico-node, and others do not
    interval: 1m
    input_series:
      - series: kube_daemonset_status_number_ready{cluster="kubeadm", namespace="kube-system", daemonset="canal"}
        values: 0x15
      - series: kube_daemonset_status_number_ready{cluster="rke2", namespace="kube-system", daemonset="rke2-canal"}
        values: 0x15
      - series: kube_daemonset_status_number_ready{cluster="rke2", namespace="kube-system", daemonset="canal-exporter"}
        values: 0x15
    promql_expr_test:
      - expr: count by (daemonset) (ALERTS{alertname="CalicoNodeNotRunning", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - { labels: '{daemonset="canal"}', value: 1 }
          - { labels: '{daemonset="rke2-canal"}', value: 1 }

  - name: a pod with no address counts, and one that has an address does not
    interval: 1m
    input_series:
      - series: kube_pod_container_status_waiting_reason{cluster="prod", namespace="web", pod="a", reason="ContainerCreating"}
        values: 1x15
      - series: kube_pod_info{cluster="prod", namespace="web", pod="a", node="n1", host_network="false"}
        values: 1x15
      - series: kube_pod_container_status_waiting_reason{cluster="prod", namespace="web", pod="b", reason="ContainerCreating"}
        values: 1x15
      - series: kube_pod_info{cluster="prod", namespace="web", pod="b", node="n2", host_network="false", pod_ip="10.233.1.5"}
        values: 1x15
    alert_rule_test:
      - alertname: PodsWaitForNetwork
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: prod, node: n1 }
            exp_annotations:
              summary: Pods on n1 get no address
              description: They stay in ContainerCreating, as under a half-installed CNI. A volume that does not mount looks the same.
              runbook_url: docs/causes/calico.md#calico-install
