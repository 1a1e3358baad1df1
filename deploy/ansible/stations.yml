# ansible-playbook -i INVENTORY deploy/ansible/stations.yml
- name: Install or upgrade beltsort stations
  hosts: beltsort
  become: true
  gather_facts: false
  serial: 1 # a bad release stops at the first machine
  roles: [beltsort]
