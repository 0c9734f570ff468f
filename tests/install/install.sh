#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a release archive and with
# `go install`, and has each create, update, dump and delete a cluster on the
# sandbox. It builds for linux/amd64 alone, and needs git and goreleaser.
set -euo pipefail
repository=$(cd "$(dirname "$0")/../.." && pwd)
module=$(go -C "$repository" list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# nodeup is cached under the user's cache directory. Go's own cache stays where it is.
GOCACHE=$(go env GOCACHE)
export GOCACHE XDG_CACHE_HOME=$work/cache KUBECONFIG=$work/kubeconfig
unset SLIPWAY_NODEUP

fail() {
	echo "install: $*" >&2
	exit 1
}

# life runs in a sandbox, and leaves the plan that it applied in plan.txt.
life() {
	export SLIPWAY_CLUSTER_NAME=k8s.example.com SLIPWAY_STATE_STORE=gs://slipway-state
	slipway create cluster --project sandbox --zones us-central1-a
	slipway update cluster --yes >plan.txt
	slipway update cluster --detailed-exitcode
	slipway toolbox dump >dump.yaml
	grep -q privateAddresses dump.yaml
	slipway delete cluster --yes
}

# try takes the directory of a slipway, its version, and the nodeup that it must give to hosts.
try() {
	local bin=$1 version=$2 nodeup=$3
	[[ v$("$bin/slipway" version --short) == "$version" ]] || fail "$bin/slipway is not version $version"
	PATH=$bin:$PATH slipway sandbox run -- bash -euc "$(declare -f life); life" >log 2>&1 || fail "$(cat log)"
	grep -q "$(sha256sum <"$nodeup" | cut -d' ' -f1)" plan.txt || fail "hosts were not given $nodeup"
	"$nodeup" --help >/dev/null
	echo "ok: slipway $version, with ${nodeup#"$work"/}"
}

git clone --quiet "$repository" source
commit=$(git -C source rev-parse HEAD)

echo "From a release archive"
sed -e 's/goos: \[.*/goos: [linux]/; s/goarch: \[.*/goarch: [amd64]/; /GOARCH=arm64/d' source/.goreleaser.yaml >goreleaser.yaml
git -C source tag v0.999.0
(cd source && goreleaser release --config ../goreleaser.yaml --skip=publish,announce) >log 2>&1 || fail "$(cat log)"
git -C source tag --delete v0.999.0 >/dev/null
mkdir archive
tar -xzf source/dist/slipway_*_linux_amd64.tar.gz -C archive --strip-components=1
go version -m archive/nodeup-linux-amd64 | grep -F v0.999.0 >/dev/null || fail "the archive's nodeup does not record its version"
try "$work/archive" v0.999.0 "$work/archive/nodeup-linux-amd64"

echo "From a git URL"
# The module's own address leads to the clone, for git and so for the go tool.
export GOPRIVATE=$module GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$work/source.insteadOf GIT_CONFIG_VALUE_0=https://$module
GOBIN=$work/gobin go install "$module/cmd/slipway@$commit"
version=$(go list -m -f '{{.Version}}' "$module@$commit")
# This one is of another version, and must be passed over.
cp archive/nodeup-linux-amd64 gobin/
try "$work/gobin" "$version" "$work/cache/slipway/nodeup/$version/nodeup-linux-amd64"
