#!/bin/bash
# installer.sh WORK_FOLDER: tries the installer, the hardened unit and the Ansible role on a fresh Debian 12
# with systemd as PID 1 and no network. It changes nothing outside WORK_FOLDER, and stops at the first failure.
# Run it in a git checkout on Debian 12. It needs root, python3-venv, libpython3.11, mmdebstrap, systemd-container,
# openssh-client and ansible-core.
# shellcheck disable=SC2016
set -euo pipefail
deploy=$(realpath "$(dirname "$0")/..")
RELEASED=d0a55ec
mkdir -p "${1:?Name a work folder}"
cd "$1"

step() { printf '\n== %s\n' "$*"; }
# Runs a script inside, in which `soon COMMAND` waits for the command to succeed.
inside() {
    nsenter --all --target "$init" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 bash -ec '
        trap "echo FAILED: \$BASH_COMMAND; journalctl -n 30 -t beltsort" ERR
        soon() { for _ in {1..120}; do eval "$*" &>/dev/null && return; sleep 0.5; done; eval "$*"; }
        show() { systemctl show --value -p "$1" beltsort@line1; }
        cd /etc/beltsort/line1 2>/dev/null || cd /root
        '"$1"
}

step "Boot a fresh system, and bring it an offline bundle"
[[ -e base ]] || mmdebstrap --quiet --variant=minbase \
    --include=systemd-sysv,dbus,udev,python3-venv,python3-numpy,libpython3.11,openssh-server,socat,procps bookworm base
rm -rf root key key.pub known_hosts
cp -a base root
"$deploy/install.sh" --bundle root/root/bundle 2>bundle.log
du -sh root/root/bundle
if [[ ! -e released-bundle ]]; then
    mkdir -p released
    git -C "$deploy/.." archive $RELEASED | tar -x -C released
    PATH=/usr/bin:$PATH released/deploy/install.sh --bundle released-bundle &>>bundle.log
fi
cp -al released-bundle root/root
ssh-keygen -q -t ed25519 -N '' -f key
install -D -m 600 key.pub root/root/.ssh/authorized_keys
"$deploy/trials/own-cgroup.sh" systemd-nspawn -q --register=no --keep-unit --console=passive -b -D "$PWD/root" &
cage=$!
trap 'kill $cage; wait' EXIT
child() { pgrep -P "${1:-$cage}" "${@:2}"; }
until init=$(child "$(child "$(child $cage)")" -x systemd); do sleep 0.5; done
nsenter --net --target "$init" ip link set lo up
inside 'soon "systemctl is-system-running | grep -E \"running|degraded\""'

step "Install; the station is ready though it has no camera; a second run changes nothing"
inside 'time /root/bundle/deploy/install.sh 2> >(tail -n 4 >&2)
    du -sh /opt/beltsort
    soon "show StatusText | grep camera_lost"
    pid=$(show MainPID)
    [[ $(ps -o user= -p $pid) == beltsort ]]
    [[ -z $(/root/bundle/deploy/install.sh) && $(show MainPID) == "$pid" ]]
    systemd-analyze security --threshold=30 beltsort@line1 | tail -n 1'

step "A refusal to start is in the log as an error, once"
inside 'echo "camra: {}" >config.yaml
    if systemctl restart beltsort@line1 2>/dev/null; then false; fi
    soon "journalctl -u beltsort@line1 -p err | grep \"Did you mean\""
    sleep 7
    [[ $(show ActiveState) == failed && $(journalctl -u beltsort@line1 | grep -c "Did you mean") == 1 ]]'

step "Teach as root, then sort through a serial port of the group dialout"
inside 'systemd-run -q socat -u pty,raw,link=/dev/ttySORTER,group=dialout,mode=660,ignoreeof open:/root/heard,creat
    config() { cat <<END
camera: {source: sim}
sim: {size: [640, 360], mm_per_px: 0.5, kinds: [$1]}
sorter: {port: /dev/ttySORTER, settle_s: 0, gates: [{name: first, takes: [screw], distance_mm: 300, open: "ON 1", close: "OFF 1"}]}
recipes: {coins: {takes: {first: [coin]}}}
END
    }
    for kind in screw coin; do config $kind >config.yaml; beltsort teach $kind --count 12; done
    config "screw, coin" >config.yaml
    beltsort train >/dev/null
    runuser -u beltsort -- find data/ ! -writable -print -quit | { ! grep .; }
    for _ in 1 2 3; do
        systemctl restart beltsort@line1
        echo "Ready after $((($(show ActiveEnterTimestampMonotonic) - $(show InactiveExitTimestampMonotonic)) / 1000)) ms"
    done
    soon grep "ON\ 1" /root/heard
    python3 -c "import urllib.request as web; assert b\"beltsort_parts_total\" in web.urlopen(\"http://127.0.0.1:8080/metrics\").read()"
    beltsort status
    ps -u beltsort -o cls,rtprio,ni,rss,args
    echo "Compiled after the installation: $(find /run/beltsort/line1 -name "*.nbc" | wc -l) kernels in use, of which new:"
    ! diff -rq /opt/beltsort/current/compiled /run/beltsort/line1 | grep "\.nb[ci]"'

step "A second station acquires through a GenTL producer, inside the sandbox"
inside 'mkdir /etc/beltsort/line2
    producer=$(echo /opt/beltsort/current/venv/lib/*/site-packages/genicam/viky.cti)
    echo "{camera: {source: \"genicam:0\", producer: $producer}, web: {listen: \"127.0.0.1:8081\"}}" >../line2/config.yaml
    /root/bundle/deploy/install.sh line2
    [[ $(stat -c %U data/model.npz) == beltsort ]]
    soon "beltsort status -c ../line2/config.yaml | grep -E \"^Frames +[1-9]\""
    systemctl -q stop beltsort@line2'

step "It takes up a Pi camera once the system's Python has picamera2, here a double, and after a crash of that"
inside 'echo "{camera: {source: \"picamera:0\"}, web: {listen: \"127.0.0.1:8081\"}}" >../line2/config.yaml
    systemctl start beltsort@line2
    status() { beltsort status -c ../line2/config.yaml; }
    soon "status | grep \"apt install python3-picamera2\""
    cat >/usr/lib/python3/dist-packages/picamera2.py <<END
import time, numpy
class Picamera2:
    camera_controls = {}
    global_camera_info = lambda: [{"Model": "imx296", "Id": "/base"}]
    __init__ = configure = create_video_configuration = start = close = lambda *_, **__: None
    capture_metadata = lambda *_, wait: {"FrameDuration": 33333, "SensorTimestamp": time.monotonic_ns()}
    capture_arrays = lambda *_, wait: ([numpy.zeros((720, 1280, 3), "u1")], Picamera2.capture_metadata(wait=wait))
    wait = lambda _, job, timeout: time.sleep(1 / 30) or job
END
    soon "status | grep -E \"^Frames +[1-9]\""
    helper() { pgrep -u beltsort -f "^/usr/bin/python3 .*PiDevice"; }
    first=$(helper)
    kill -KILL "$first"
    soon "helper | grep -vx $first && ! status | grep camera_lost"
    systemctl -q disable --now beltsort@line2
    if helper; then false; fi
    rm -r ../line2 /usr/lib/python3/dist-packages/picamera2.py'

step "Killed, and then hung: each time the gates are closed and the line comes back"
inside 'for signal in "KILL" "STOP --kill-who=main"; do
        restarts=$(show NRestarts)
        systemctl kill --signal=$signal beltsort@line1
        soon "((\$(show NRestarts) > restarts)) && show StatusText | grep ^sorting"
    done
    (($(journalctl -t beltsort | grep -c "Every gate is closed") == 2))
    journalctl -u beltsort@line1 -n 22 -o short --no-hostname'

step "Ansible upgrades it and hands out a recipe; its second run changes nothing"
cp root/var/lib/beltsort/line1/model.npz .
sed 's/distance_mm: 300/distance_mm: 320/' root/etc/beltsort/line1/config.yaml >line1.yaml
sed -i 's/^__version__ = .*/__version__ = "99.0"/' root/root/bundle/beltsort/__init__.py
tar -cf release.tar -C root/root/bundle .
cat >inventory.yml <<END
beltsort:
  hosts:
    station:
      ansible_host: 127.0.0.1
      ansible_user: root
      ansible_become: false
      ansible_python_interpreter: /usr/bin/python3
      ansible_ssh_args: -F none -i $PWD/key -o IdentitiesOnly=yes -o UserKnownHostsFile=$PWD/known_hosts -o StrictHostKeyChecking=accept-new
      beltsort_archive: $PWD/release.tar
      beltsort_stations: {line1: {config: $PWD/line1.yaml, models: {coins: $PWD/model.npz}, recipe: coins}}
END
play() {
    ANSIBLE_HOME=$PWD/ansible ANSIBLE_PIPELINING=1 nsenter --net --target "$init" \
        ansible-playbook -i inventory.yml "$deploy/ansible/stations.yml" </dev/null 2>&1 | tee ansible.log | tail -n 2
}
play
inside 'beltsort status --json | grep "\"recipe\": \"coins\".*\"version\": \"99.0\"" >/dev/null'
play | grep changed=0

step "Ansible restarts for a new camera setting, and hands out no bad config"
sed -i 's/kinds:/fps: 25, kinds:/' line1.yaml
play
inside 'soon "beltsort status | grep \"25.0 frames\""'
echo "camra: {}" >>line1.yaml
if play; then exit 1; fi
inside '! grep camra config.yaml'

step "Ansible starts a station that had stopped on a bad config"
sed -i '/camra/d' line1.yaml
inside 'echo "camra: {}" >>config.yaml; ! systemctl restart beltsort@line1 2>/dev/null'
play
inside 'soon "show StatusText | grep ^sorting"'

step "Roll back; a release on which the station cannot start is taken back by itself"
inside 'installer=/opt/beltsort/current/source/deploy/install.sh
    $installer --rollback
    beltsort status --json | grep -v "\"99.0\"" >/dev/null
    current=$(readlink /opt/beltsort/current)
    echo "raise SystemExit(1)" >"$(echo /opt/beltsort/previous/venv/lib/*/site-packages/beltsort/service/run.py)"
    if $installer --rollback 2> >(tail -n 2); then false; fi
    [[ $(readlink /opt/beltsort/current) == "$current" ]]
    soon "show StatusText | grep ^sorting"'

step "Uninstall keeps the data, and a new installation takes it up"
inside 'cp -al "$(readlink /opt/beltsort/current)" /root/spare # only saves building it again
    release=$(readlink /opt/beltsort/current)
    /opt/beltsort/current/source/deploy/install.sh --uninstall
    if pgrep -u beltsort || systemctl cat beltsort@line1 &>/dev/null; then false; fi
    [[ ! -e /opt/beltsort && ! -e /usr/local/bin/beltsort && -s data/model.npz ]]
    mkdir -p /opt/beltsort/releases
    mv /root/spare "$release"
    "$release/source/deploy/install.sh"
    soon "show StatusText | grep \"^sorting.*coins\""
    beltsort report'

step "A station of the last release is upgraded, rolled back and upgraded again, and sorts on what it was taught"
inside 'installer=$(readlink /opt/beltsort/current)/source/deploy/install.sh
    systemctl stop beltsort@line1
    find data/ -mindepth 1 -delete
    /root/released-bundle/deploy/install.sh 2> >(tail -n 3 >&2)
    for kind in screw coin; do
        sed "s/screw, coin]/$kind]/" config.yaml >/tmp/config.yaml
        echo "data_dir: $PWD/data" >>/tmp/config.yaml
        beltsort teach $kind --count 12 -c /tmp/config.yaml
    done
    beltsort train >/dev/null
    systemctl start beltsort@line1
    sorts_on() {
        [[ $(readlink "/proc/$(show MainPID)/exe") == */python$1 ]]
        heard=$(grep -c "ON 1" /root/heard)
        soon "((\$(grep -c \"ON 1\" /root/heard) > heard + 1)) && show StatusText | grep ^sorting"
    }
    sorts_on 3.11
    $installer
    sorts_on 3.14
    /opt/beltsort/current/source/deploy/install.sh --rollback
    sorts_on 3.11
    /opt/beltsort/current/source/deploy/install.sh --rollback
    sorts_on 3.14'

step "All passed"
