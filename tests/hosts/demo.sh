#!/usr/bin/env bash
# usage: demo.sh [aws|gce]
#
# From nothing to pods that talk to each other, on local hosts.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
[[ ${SLIPWAY_SANDBOX_ENTER-} ]] || exec "$here/run.sh" "$0" "$@"

cloud=${1:-aws}
name=$cloud.example.com
[[ $cloud == aws ]] || export SLIPWAY_STATE_STORE=gs://slipway-state

show() {
	echo
	echo "\$ ${*//$here\//}"
	"$@"
}

show "$here/create-cluster.sh" "$cloud" "$name" --node-count 2 \
	--set spec.podCIDR=10.42.0.0/16 \
	--set spec.serviceClusterIPRange=10.44.0.0/16 \
	--set spec.kubeDNS.serverIP=10.44.0.10 \
	--set spec.serviceNodePortRange=1050-33000 \
	--set spec.nodePortAccess=0.0.0.0/0
show slipway update cluster "$name" --yes
show slipway validate cluster "$name" --wait 10m
show slipway export kubeconfig "$name" --admin
show kubectl get nodes -o wide

show kubectl apply -f "$here/testdata/web.yaml"
show kubectl wait --for=condition=Ready --timeout=5m pod/web pod/client
show kubectl get pods -o wide
show kubectl exec client -- curl -sS --retry 20 --retry-all-errors --retry-delay 1 --max-time 3 http://web
