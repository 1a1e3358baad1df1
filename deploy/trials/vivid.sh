#!/bin/sh
# Tries the V4L2 camera against a real kernel: Debian's, in QEMU, with its test driver vivid.
# Run it in a checkout, on x86-64 Debian 12 with: apt install qemu-system-x86 busybox-static v4l-utils kmod cpio
# The guest has no network, and sees this machine's files read-only.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
python=${PYTHON:-$checkout/.venv/bin/python}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get download -qq "$(apt-cache depends linux-image-amd64 | awk '/Depends/ { print $2; exit }')"
dpkg-deb -x linux-image-*.deb kernel
release=$(ls kernel/lib/modules)
/sbin/depmod -b kernel "$release"

mkdir -p initrd/host
cp /bin/busybox initrd/
/sbin/modprobe -d kernel -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p vivid |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >modules
xargs cp -t initrd <modules
cat >initrd/init <<EOF
#!/busybox sh
$(sed 's|.*/|/busybox insmod /|' modules)
/busybox mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
/busybox mount -t devtmpfs none /host/dev
/busybox mount -t proc none /host/proc
/busybox mount -t sysfs none /host/sys
/busybox mkdir /host/dev/shm
/busybox chroot /host /usr/bin/env -C /dev/shm PATH=/usr/bin:/bin PYTHONPATH="$checkout" \
    "$python" "$checkout/deploy/trials/vivid.py"
/busybox poweroff -f
EOF
chmod +x initrd/init
(cd initrd && find . | cpio --quiet -o -H newc) >initrd.cpio

timeout 900 qemu-system-x86_64 -cpu max -m 1024 -nic none -nographic -no-reboot \
    -kernel "kernel/boot/vmlinuz-$release" -initrd initrd.cpio -append "console=ttyS0 loglevel=1 panic=-1" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null | tee console
grep -q "^vivid: all passed" console
