#!/bin/bash
# own-cgroup.sh COMMAND...: runs it in a cgroup of its own, which it sees as the whole tree, with an empty /run.
# A systemd started this way cannot touch the machine's own. Needs root.
set -euo pipefail
cgroup=$(mktemp -d -p "$(findmnt -nft cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)" beltsort-XXXXXX)
clean_up() {
    disown -a
    echo 1 >"$cgroup/cgroup.kill"
    while grep -q 'populated 1' "$cgroup/cgroup.events"; do sleep 0.1; done
    find "$cgroup" -depth -type d -delete
}
trap clean_up EXIT
(
    echo "$BASHPID" >"$cgroup/cgroup.procs"
    exec unshare --cgroup --mount --pid --net --fork --mount-proc sh -ec '
        mount -t tmpfs tmpfs /run
        mount -t tmpfs tmpfs /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        exec "$@"' sh "$@"
) &
wait $!
