- name: Hand out the config, models and recipe of {{ station.key }}
  vars:
    config_file: /etc/beltsort/{{ station.key }}/config.yaml
    models: "{{ station.value.models | default({}) }}"
    model_folder: "/var/lib/beltsort/{{ station.key }}{{ '' if item == 'default' else '/recipes/' ~ item }}"
    reload: [/usr/local/bin/beltsort, reload, -c, "{{ config_file }}"]
    choose: [/usr/local/bin/beltsort, recipe, -c, "{{ config_file }}", "{{ station.value.recipe }}"]
  block:
    - name: Copy the config, if it is valid
      ansible.builtin.copy:
        src: "{{ station.value.config }}"
        dest: "{{ config_file }}"
        group: beltsort
        mode: "640"
        validate: /usr/local/bin/beltsort recipe -c %s
      when: station.value.config is defined

    - name: Make a folder for each recipe
      ansible.builtin.file:
        {path: "{{ model_folder }}", state: directory, owner: beltsort, group: beltsort, mode: "2770"}
      loop: "{{ models | list }}"

    - name: Copy the models
      ansible.builtin.copy:
        {src: "{{ models[item] }}", dest: "{{ model_folder }}/model.npz", owner: beltsort, group: beltsort, mode: "660"}
      loop: "{{ models | list }}"

    # On every run, so that a station that refused its files fails the play until they are mended.
    - name: Reload, under the recipe if one is named
      ansible.builtin.command: {argv: "{{ choose if station.value.recipe is defined else reload }}"}
      register: beltsort_reload
      changed_when: "'is now' in beltsort_reload.stdout"
      failed_when: beltsort_reload.rc != 0 and beltsort_reload.stderr is not search('needs a restart|No line is running')

    - name: Restart, for what a reload cannot change
      when: "'needs a restart' in beltsort_reload.stderr"
      block:
        - name: Stop
          ansible.builtin.systemd_service: {name: "beltsort@{{ station.key }}", state: stopped}
        - name: Choose the recipe
          ansible.builtin.command: {argv: "{{ choose }}"}
          when: station.value.recipe is defined
      always:
        - name: Start
          ansible.builtin.systemd_service: {name: "beltsort@{{ station.key }}", state: started}

    - name: Start it, if it had stopped on its old files
      ansible.builtin.shell: |
        if systemctl -q is-failed "$UNIT" && systemctl -q is-enabled "$UNIT"; then systemctl start "$UNIT" && echo started; fi
      environment: {UNIT: "beltsort@{{ station.key }}"}
      register: beltsort_start
      changed_when: beltsort_start.stdout != ""
