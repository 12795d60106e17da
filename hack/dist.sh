#!/usr/bin/env bash
# Makes an archive of the commands for each platform, and their checksums.
# Usage: hack/dist.sh DIRECTORY VERSION OS/ARCHITECTURE...
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd)
version=$2
shift 2
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build OS ARCHITECTURE OUTPUT PACKAGES makes static programs that know their version.
build() {
	local stamp
	stamp="$(go list -m)/internal/cvoctl/cli.stampedVersion=$version"
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -ldflags "-s -w -X $stamp" -o "$3" "$4"
}

go build -o "$work/licenses" ./hack/licenses
archives=()
for platform in "$@"; do
	os=${platform%/*}
	architecture=${platform#*/}
	name=cvo_${version}_${os}_$architecture
	dir=$work/$name
	mkdir "$dir"

	build "$os" "$architecture" "$dir/" ./cmd/...
	ln -s cvoctl "$dir/kubectl-cvo"
	# A release needs an operator for Linux, and the architecture of a Mac says nothing about that of the nodes.
	if [[ $os != linux ]]; then
		for node in amd64 arm64; do
			build linux $node "$dir/linux_$node/" ./cmd/cluster-version-operator
			build linux $node "$dir/linux_$node/" ./cmd/addon-operator
		done
	fi
	cp -R LICENSE NOTICE README.md docs examples "$dir"
	mkdir "$dir/install"
	cp -R install/dashboard "$dir/install"
	"$work/licenses" "$dir" "$platform" linux/amd64 linux/arm64

	tar -C "$work" -czf "$out/$name.tar.gz" "$name"
	rm -rf "$dir"
	archives+=("$name.tar.gz")
	echo "$out/$name.tar.gz"
done

cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum "${archives[@]}" >SHA256SUMS
else
	shasum -a 256 "${archives[@]}" >SHA256SUMS
fi
