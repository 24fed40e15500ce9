# Puts one account of each host behind hookgate's gate. Connect as another account, since this one loses its shell.
#
#   ansible-playbook -i INVENTORY enforce.yml \
#     -e hookgate_account=agent -e hookgate_helper=/path/to/hookgate-helper -e hookgate_policy=../hosts/one-application.toml
- name: Enforce a hookgate policy
  hosts: all
  become: true
  vars:
    hookgate_policy_file: /etc/hookgate/accounts/{{ hookgate_account }}.toml
  tasks:
    - name: Refuse to lock out the account that Ansible uses
      ansible.builtin.command: id -un
      become: false
      check_mode: false
      register: login
      changed_when: false
      failed_when: login.stdout == hookgate_account

    - name: Install the helper
      ansible.builtin.copy:
        src: "{{ hookgate_helper }}"
        dest: /usr/local/bin/hookgate-helper
        owner: root
        mode: "0755"
        validate: "%s --version"

    - name: Make the policies' directory
      ansible.builtin.file:
        path: /etc/hookgate/accounts
        state: directory
        owner: root
        mode: "0755"

    - name: Install the account's policy, unless the gate finds it broken
      ansible.builtin.copy:
        src: "{{ hookgate_policy }}"
        dest: "{{ hookgate_policy_file }}"
        owner: root
        mode: "0644"
        validate: >-
          sh -c '! SSH_ORIGINAL_COMMAND=true /usr/local/bin/hookgate-helper gate --host-policy "$0" 2>&1
          | grep -F [settings.broken]' %s

    - name: Make the gate the account's forced command
      ansible.builtin.copy:
        content: |
          Match User {{ hookgate_account }}
              ForceCommand /usr/local/bin/hookgate-helper gate --host-policy {{ hookgate_policy_file }}
              ExposeAuthInfo yes
              DisableForwarding yes
              PermitTTY no
              PermitUserRC no
        dest: /etc/ssh/sshd_config.d/hookgate-{{ hookgate_account }}.conf
        owner: root
        mode: "0644"
        validate: /usr/sbin/sshd -t -f %s
      notify: Reload sshd

    - name: Check that sshd_config includes that file, and that nothing overrides it
      ansible.builtin.command:
        argv: [/usr/sbin/sshd, -T, -C, "user={{ hookgate_account }},host=localhost,addr=127.0.0.1"]
      register: effective
      changed_when: false
      failed_when: ('hookgate-helper gate --host-policy ' ~ hookgate_policy_file) not in effective.stdout

  handlers:
    - name: Reload sshd
      ansible.builtin.service:
        name: "{{ 'ssh' if ansible_facts.os_family == 'Debian' else 'sshd' }}"
        state: reloaded
