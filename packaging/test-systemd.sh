#!/usr/bin/env bash
# Installs the .deb under a real systemd, in a QEMU guest without a network, and
# runs guest/check.sh there. Needs an x86-64 host with qemu-system-x86_64, and
# the first time what guest/image.sh needs.
set -euo pipefail
cd "$(dirname "$0")/.."
image=$PWD/.tools/guest
command -v qemu-system-x86_64 >/dev/null || {
  echo "this test needs QEMU (Debian and Ubuntu: apt install qemu-system-x86 debootstrap)" >&2
  exit 1
}

recipe=$(cat packaging/guest/image.sh internal/engine/locks/*.txt | sha256sum)
if [ "$recipe" != "$(cat "$image/recipe" 2>/dev/null)" ]; then
  packaging/guest/image.sh "$image"
  echo "$recipe" >"$image/recipe"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/disk"
GOARCH=amd64 packaging/build.sh "$work/dist"
cp "$work"/dist/*.deb "$work/disk/lancekeeper.deb"
cp packaging/guest/{check.sh,table.py} "$work/disk/"
tar -cf "$work/disk.tar" -C "$work/disk" .

# Lance's wheels need a recent processor, hence "-cpu max".
timeout --foreground 1h qemu-system-x86_64 -accel tcg -cpu max -smp 1 -m 3G \
  -nodefaults -nic none -display none -serial stdio -no-reboot \
  -kernel "$image/vmlinuz" -initrd "$image/initrd.img" \
  -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.show_status=0' \
  -drive "file=$image/root.img,format=raw,if=virtio,snapshot=on" \
  -drive "file=$work/disk.tar,format=raw,if=virtio,readonly=on" </dev/null | tee "$image/console.log"
grep -q '^all checks passed' "$image/console.log"
