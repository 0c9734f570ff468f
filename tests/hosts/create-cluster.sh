#!/usr/bin/env bash
# usage: create-cluster.sh aws|gce NAME [FLAG...]
#
# `slipway create cluster`, with the settings that a cluster on local hosts needs.
set -euo pipefail
cloud=$1 name=$2
shift 2

flags=(
	# The programs are the mirror's builds, which this channel pins.
	--channel "${XDG_CACHE_HOME:-$HOME/.cache}/slipway/hosts/channel.yaml"
	--set spec.assets.fileRepository=https://mirror.sandbox.test
	# A container may not lower its OOM score, nor size the kernel's table of connections.
	--set 'spec.containerd.configAdditions=plugins."io.containerd.cri.v1.runtime".restrict_oom_score_adj=true'
	--set spec.kubeProxy.conntrackMaxPerCore=0
)
# There is no build of either disk driver to run.
case $cloud in
aws) flags+=(--set spec.cloudConfig.awsEBSCSIDriver.enabled=false) zone=us-east-1a ;;
gce) flags+=(--set spec.cloudConfig.gcpPDCSIDriver.enabled=false --project sandbox --state gs://slipway-state) zone=us-central1-a ;;
*) echo "create-cluster.sh: the cloud is aws or gce, not $cloud" >&2 && exit 1 ;;
esac
[[ $* == *--zones* ]] || flags+=(--zones "$zone")

exec slipway create cluster "$name" --cloud "$cloud" "${flags[@]}" "$@"
