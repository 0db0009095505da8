#!/usr/bin/env bash
# Builds the Containerfile with buildah on a base from debootstrap, so that no registry is needed. Then runs the
# demo in it: as the image's user, on a read-only root, without a network. Needs root, buildah, debootstrap and jq.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
buildah() { command buildah --root "$work/images" --runroot "$work/run" --storage-driver vfs "$@"; }

debootstrap --variant=minbase bookworm "$work/base" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
# The build gets its packages where this host does.
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$work/base/usr/local/share/ca-certificates/host.crt"
[ ! -e /etc/pip.conf ] || cp /etc/pip.conf "$work/base/etc/"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base" /
buildah commit --quiet "$base" base

buildah build --isolation chroot --pull-never --build-arg BASE=localhost/base --build-arg LANCE_RELEASES=8 --tag lancekeeper .
config=$(buildah inspect --type image lancekeeper | jq .OCIv1.config)
mapfile -t variables < <(jq -r '.Env[]' <<<"$config")
user=$(jq -r .User <<<"$config")
root=$(buildah mount "$(buildah from --pull-never lancekeeper)")

# shellcheck disable=SC2016
inside() {
  unshare --mount --net sh -ec '
    root=$1
    user=$2
    shift 2
    ip link set lo up
    mount --bind -o ro "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /dev "$root/dev"
    mount -t tmpfs tmpfs "$root/tmp"
    mount -t tmpfs tmpfs "$root/var/lib/lancekeeper"
    exec chroot --userspec "$user" "$root" env -i PATH=/usr/bin "$@"' inside "$root" "$user" "${variables[@]}" "$@"
}

test "$(inside id -un)" = lancekeeper
inside findmnt -n -o OPTIONS / | grep -q '^ro,'
inside lancekeeper demo
inside lancekeeper engine info
inside sh -ec '/opt/lancekeeper/pylance-8.*/bin/python -c "import lance"'
echo "all checks passed; the image has $(du -sh "$root" | cut -f1)"
