#!/usr/bin/env bash
# Builds the tarball and the .deb into DIR, or dist/. One commit and one Go
# release give the same bytes. GOARCH picks the processor and RELEASE the version.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."
mkdir -p "${1:-dist}"
out=$(cd "${1:-dist}" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

export CGO_ENABLED=0 LC_ALL=C ARCH VERSION SOURCE_DATE_EPOCH
ARCH=$(go env GOARCH)
unset GOARCH GOOS # the tools run here
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
release=${RELEASE:-$(git describe --tags --always --dirty 2>/dev/null || echo unknown)}
# For dpkg, ~ sorts before a release and + after it.
if [[ $release =~ ^v?[0-9]+\. ]]; then
  VERSION=$(sed -E 's/^v//; s/-([0-9]+-g[0-9a-f]+)/+\1/; s/-dirty$/+dirty/; s/^([0-9.]+)-/\1~/; s/-/./g' <<<"$release")
else
  VERSION=0~$(date -u -d "@$SOURCE_DATE_EPOCH" +%Y%m%d%H%M%S).${release//-/.}
fi

stage=$work/stage
mkdir -p "$stage"/{bin,completions,doc,systemd}
build() {
  go build -tags disable_grpc_modules -trimpath -buildvcs=false -ldflags "-s -w -X main.release=$release" -o "$1" ./cmd/lancekeeper
}
GOOS=linux GOARCH=$ARCH build "$stage/bin/lancekeeper"
native=$stage/bin/lancekeeper
if [ "$(go env GOOS)/$(go env GOARCH)" != "linux/$ARCH" ]; then
  native=$work/native
  build "$native"
fi
for shell in bash zsh fish; do
  "$native" completion "$shell" >"$stage/completions/lancekeeper.$shell"
done
cp packaging/lancekeeperctl "$stage/bin/"
cp packaging/policy.yaml "$stage/"
cp systemd/* "$stage/systemd/"
for name in README.md LICENSE docs configs examples; do
  [ ! -e "$name" ] || tar -c --exclude=__pycache__ "$name" | tar -x -C "$stage/doc"
done
chmod -R u=rwX,go=rX "$stage"
find "$stage" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
cp -r packaging/deb packaging/nfpm.yaml "$work/"

cd "$work"
name=lancekeeper_${VERSION}_linux_$ARCH
deb=lancekeeper_${VERSION}_$ARCH.deb
tar -c --sort=name --owner=0 --group=0 --numeric-owner --transform "s/^stage/$name/" stage | gzip -n >"$out/$name.tar.gz"
go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package --packager deb --target "$out/$deb" >/dev/null
cd "$out"
sha256sum "$name.tar.gz" "$deb"
