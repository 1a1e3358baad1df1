- name: Copy the release
  ansible.builtin.copy:
    src: "{{ beltsort_archive }}"
    dest: /var/cache/beltsort-release.tar
    mode: "644"

- name: Install or upgrade
  ansible.builtin.shell: |
    set -e
    folder=$(mktemp -d -p /var/tmp)
    trap 'rm -rf "$folder"' EXIT
    tar -xf /var/cache/beltsort-release.tar -C "$folder"
    bash "$folder/deploy/install.sh" {{ beltsort_stations | map('quote') | join(' ') }}
  register: beltsort_installer
  changed_when: beltsort_installer.stdout != ""

- name: Set up each station
  ansible.builtin.include_tasks: station.yml
  loop: "{{ beltsort_stations | dict2items }}"
  loop_control:
    loop_var: station
    label: "{{ station.key }}"
