# A gate between the steps of an install. Import it once for each goal:
#   - import_playbook: wait.yaml
#     vars: { kubemend_for: bootstrap, kubemend_kubeconfig: ./admin.conf }
- name: Wait for the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Wait for {{ kubemend_for | default('bootstrap') }}
      ansible.builtin.command:
        argv:
          - kubemend
          - wait
          - --for={{ kubemend_for | default('bootstrap') }}
          - --nodes={{ kubemend_nodes | default(groups['k8s_cluster'] | default(['one']) | length) }}
          - --timeout={{ kubemend_timeout | default('10m') }}
          - --kubeconfig={{ kubemend_kubeconfig }}
      changed_when: false
