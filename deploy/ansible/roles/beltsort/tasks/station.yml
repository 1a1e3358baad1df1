- name: Hand out the config, models and recipe of {{ station.key }}
  vars:
    config_file: /etc/beltsort/{{ station.key }}/config.yaml
    models: "{{ station.value.models | default({}) }}"
    model_folder: "/var/lib/beltsort/{{ station.key }}{{ '' if item == 'default' else '/recipes/' ~ item }}"
  block:
    - name: Make a folder for each recipe
      ansible.builtin.file:
        {path: "{{ model_folder }}", state: directory, owner: beltsort, group: beltsort, mode: "2770"}
      loop: "{{ models | list }}"

    - name: Copy the models
      ansible.builtin.copy:
        {src: "{{ models[item] }}", dest: "{{ model_folder }}/model.npz", owner: beltsort, group: beltsort, mode: "660"}
      loop: "{{ models | list }}"
      register: beltsort_models

    - name: Copy the config, if it is valid
      ansible.builtin.copy:
        src: "{{ station.value.config }}"
        dest: "{{ config_file }}"
        group: beltsort
        mode: "640"
        validate: /usr/local/bin/beltsort recipe -c %s
      when: station.value.config is defined
      register: beltsort_config

    - name: Reload
      ansible.builtin.command:
        argv: [/usr/local/bin/beltsort, reload, -c, "{{ config_file }}"]
      when: beltsort_models is changed or beltsort_config is changed
      register: beltsort_reload
      failed_when: beltsort_reload.rc != 0 and beltsort_reload.stderr is not search('needs a restart|No line is running')

    - name: Restart, for what a reload cannot change
      ansible.builtin.systemd_service: {name: "beltsort@{{ station.key }}", state: restarted}
      when: beltsort_reload.rc | default(0) != 0

    - name: Choose the recipe
      ansible.builtin.command:
        argv: [/usr/local/bin/beltsort, recipe, -c, "{{ config_file }}", --, "{{ station.value.recipe }}"]
      when: station.value.recipe is defined
      register: beltsort_recipe
      changed_when: "'already' not in beltsort_recipe.stdout"
