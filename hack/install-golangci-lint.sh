#!/usr/bin/env bash
# Installs golangci-lint VERSION at PATH: from conda-forge if possible, which
# takes seconds, and otherwise from source.
set -euo pipefail
version=$1 path=$2
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

if ! command -v micromamba >/dev/null ||
	! micromamba create --yes --quiet --prefix "$tmp/env" --override-channels --channel conda-forge "golangci-lint=$version"; then
	GOBIN=$tmp/env/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
mkdir -p "$(dirname "$path")"
cp "$tmp/env/bin/golangci-lint" "$path"
