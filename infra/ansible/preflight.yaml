# Run this before an installer. It stops the pipeline on a host where an earlier run left Calico half installed.
#   ansible-playbook -i INVENTORY preflight.yaml
- name: Look for a half-installed Calico
  hosts: "{{ kubemend_hosts | default('kube_control_plane') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Diagnose the host by SSH
      ansible.builtin.command:
        argv: "{{ ['kubemend', 'diagnose', '--json', '--host', address] + key + (kubemend_flags | default([])) }}"
      vars:
        login: "{{ hostvars[inventory_hostname] }}"
        user: "{{ login.ansible_user ~ '@' if login.ansible_user is defined else '' }}"
        address: "{{ user }}{{ login.ansible_host | default(inventory_hostname) }}:{{ login.ansible_port | default(22) }}"
        key: "{{ ['--ssh-key', login.ansible_ssh_private_key_file] if login.ansible_ssh_private_key_file is defined else [] }}"
      delegate_to: localhost
      become: false
      check_mode: false
      changed_when: false
      register: diagnosis
      # 1 and 3 come with findings, which the next task shows.
      failed_when: diagnosis.rc not in [0, 1, 3] or not diagnosis.stdout

    - name: Stop unless the host is clean, or Calico is complete there
      ansible.builtin.fail:
        msg: "{{ [finding.summary] + finding.instructions | default([finding.remedy | default('')]) }}"
      vars:
        finding: "{{ (diagnosis.stdout | from_json).findings | first }}"
      when: diagnosis.rc != 0
