#!/bin/bash
# arm-demo.sh WORK_FOLDER [COMMAND...]: runs `beltsort demo`, or another command, on 64-bit Arm Debian with the
# installer's pinned versions. It is emulated, so it shows that the wheels and kernels work, not how fast.
# Needs root, Linux 6.7 or later, micromamba, mmdebstrap and qemu-user-static. It changes nothing outside WORK_FOLDER.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
root=$(realpath -m "${1:?Name a work folder}")/arm64
shift
(($#)) || set -- demo

if [[ ! -e $root/site ]]; then
    mkdir -p "$root"
    mmdebstrap --quiet --variant=extract --arch=arm64 --include=libc6,libstdc++6,zlib1g bookworm "$root"
    CONDA_SUBDIR=linux-aarch64 "$source/deploy/fetch.sh" python "$root/python" /python
    "$source/deploy/fetch.sh" uv "$root/uv"
    # JetPack 6 and Ubuntu 22.04 have the oldest C library of all that we install on.
    "$root/uv/bin/uv" pip install -q --target "$root/site" --only-binary :all: --constraints "$source/deploy/pins.txt" \
        --python-version "$(<"$source/.python-version")" --python-platform aarch64-manylinux_2_35 \
        --requirements "$source/pyproject.toml" --extra={genicam,pretrained,onnx,plc}
fi
cp -a "$source"/{beltsort,calibration,edge,models} "$root/site"
# A frame takes about a second here, so the demo is shortened, and its real-time stage drops most frames.
sed -i 's/^TAUGHT_PARTS = .*/TAUGHT_PARTS = 20/' "$root/site/beltsort/jobs/demo.py"
sed -i 's/^  parts: .*/  parts: 10/' "$root/site/beltsort/jobs/demo_config.yaml"
mkdir -p "$root"/{dev,proc,tmp}

# In a user namespace of its own, the emulator is registered for these processes alone.
# shellcheck disable=SC2016
exec unshare --user --map-root-user --mount --net sh -ec '
    ip link set lo up
    mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    mount --rbind /dev "$0/dev"
    mount --rbind /proc "$0/proc"
    exec env -i HOME=/tmp PYTHONPATH=/site QEMU_CPU=cortex-a72 LANG=C.UTF-8 \
        unshare --root "$0" --wd /tmp /python/bin/python3 -m beltsort "$@"' "$root" "$@"
