#!/usr/bin/env bash
# Makes a small Debian system for QEMU in DIR: vmlinuz, initrd.img and root.img.
# At boot it unpacks its second disk, a tar file, runs ./check.sh and powers off.
# Needs root, debootstrap and mke2fs. DEBIAN_MIRROR replaces debootstrap's own.
set -euo pipefail
dir=$1
repo=$(cd "$(dirname "$0")/../.." && pwd)
root=$dir/root
mkdir -p "$dir"

if [ ! -e "$dir/bootstrapped" ]; then
  rm -rf --one-file-system "$root"
  debootstrap --variant=minbase \
    --include=systemd,systemd-sysv,dbus,linux-image-cloud-amd64,python3,python3-venv,acl,procps \
    bookworm "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
  touch "$dir/bootstrapped"
fi

# The guest has no network. It gets the engine's wheels, and an environment made
# from them here, where that takes seconds and not minutes.
rm -rf "$root/opt/wheels" "$root/opt/engine"
python3 -m pip download --quiet --disable-pip-version-check --only-binary :all: --python-version 3.11 \
  --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
  --requirement "$repo/internal/engine/locks/common.txt" \
  --requirement "$(printf '%s\n' "$repo"/internal/engine/locks/pylance-*.txt | sort -V | tail -n 1)" --dest "$root/opt/wheels"
env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$root" sh -ec '
  python3 -m venv /opt/engine
  /opt/engine/bin/pip install --quiet --no-index --no-deps /opt/wheels/*.whl'

cat >"$root/etc/systemd/system/check.service" <<'UNIT'
[Unit]
After=multi-user.target
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate

[Service]
RuntimeDirectory=check
WorkingDirectory=/run/check
ExecStart=/bin/sh -c 'tar xf /dev/vdb && exec bash check.sh'
StandardOutput=tty
TTYPath=/dev/ttyS0
UNIT
mkdir -p "$root/etc/systemd/system/graphical.target.wants"
ln -sf ../check.service "$root/etc/systemd/system/graphical.target.wants/"
ln -sf /dev/null "$root/etc/systemd/system/serial-getty@ttyS0.service"
echo guest >"$root/etc/hostname"
rm -f "$root"/var/cache/apt/archives/*.deb

cp "$root"/boot/vmlinuz-* "$dir/vmlinuz"
cp "$root"/boot/initrd.img-* "$dir/initrd.img"
rm -f "$dir/root.img.new"
mke2fs -q -t ext4 -d "$root" "$dir/root.img.new" 6G
mv "$dir/root.img.new" "$dir/root.img"
