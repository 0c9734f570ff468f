#!/usr/bin/env bash
# usage: demo.sh [aws|gce]...
#
# A cluster's life on the sandbox, with each step checked. It runs bin/slipway.
# On a terminal it rests $PAUSE seconds between steps.
set -euo pipefail

if [[ ${1-} != --in-sandbox ]]; then
	bin=$(cd "$(dirname "$0")/../../bin" && pwd)
	home=$(mktemp -d)
	trap 'rm -rf "$home"' EXIT
	(($#)) || set -- aws gce
	# An empty environment and home keep the user's credentials and kubeconfig out of reach.
	env -i HOME="$home" PATH="$bin:$PATH" TERM="${TERM-}" NO_COLOR="${NO_COLOR-}" PAUSE="${PAUSE-2}" \
		"$bin/slipway" sandbox run --latency 20ms -- "$BASH" "$0" --in-sandbox "$@"
	exit
fi
shift

bold='' cyan='' dim='' plain=''
width=120
if [[ -t 1 ]]; then width=$(tput cols || echo 80); else PAUSE=0; fi
[[ ! -t 1 || $NO_COLOR ]] || bold=$'\e[1m' cyan=$'\e[36m' dim=$'\e[2m' plain=$'\e[0m'
output=$HOME/output

say() {
	sleep "$PAUSE"
	printf '\n%s# %s%s\n' "$cyan" "$*" "$plain"
}

fail() {
	cat "$output" >&2
	echo "The demo failed: $*" >&2
	exit 1
}

# abridge prints the two ends of a file, with no line wider than the terminal.
abridge() {
	awk -v width="$width" -v dim="$dim" -v plain="$plain" '
		{ line[NR] = length($0) > width ? substr($0, 1, width - 3) "..." : $0 }
		END {
			for (i = 1; i <= NR; i++)
				if (NR <= 24 || i <= 14 || i > NR - 6) print line[i]
				else if (i == 15) print dim "  ... " NR - 20 " more lines ..." plain
		}' "$1"
}

# run shows a command and what it prints. It must exit with $status, or 0.
run() {
	local got=0
	echo "$bold\$ $*$plain"
	"$@" >"$output" 2>&1 || got=$?
	((got == ${status-0})) || fail "the exit status is $got, and should be ${status-0}"
	abridge "$output"
}

# live shows a command's progress, and leaves out its plan, which has a step of its own.
live() {
	echo "$bold\$ $*$plain"
	if [[ -t 1 ]]; then
		"$@" >"$output"
	else
		"$@" 2>&1 >"$output" | abridge -
	fi || fail "the exit status is $?"
}

expect() { grep -Eq -- "$1" "$output" || fail "the output lacks: $1"; }

# life takes a cluster's name, one of its groups, and the flags to create it.
life() {
	local name=$1 group=$2
	export SLIPWAY_CLUSTER_NAME=$name

	say "Describe the cluster. Only the state store is written."
	live slipway create cluster "$name" "${@:3}"
	run slipway get instancegroups
	expect "^$group "

	say "Plan. The exit status 2 tells a pipeline that changes are pending."
	status=2 run slipway update cluster --detailed-exitcode
	expect '^Plan: [1-9][0-9]+ to create, 0 to update, 0 to replace, 0 to delete'

	say "Apply. Each resource starts the moment its inputs exist."
	live slipway update cluster --yes

	say "Plan again: nothing is left to do."
	run slipway update cluster --detailed-exitcode
	expect '^No changes'

	say "Change one field, and the plan shows that one."
	run slipway edit instancegroup "$group" --set spec.maxSize=5
	status=2 run slipway update cluster --detailed-exitcode
	expect 'maxSize: 1 -> 5$'
	expect '^Plan: 0 to create, 1 to update, 0 to replace, 0 to delete'
	live slipway update cluster --yes

	say "Dump what exists."
	run slipway toolbox dump
	expect '^instances:'
	expect 'privateAddresses:'

	say "Delete all that the cluster made."
	live slipway delete cluster "$name" --yes
	status=1 run slipway get cluster "$name"
	expect 'not found'
}

echo "Slipway against its sandbox: simulated clouds on $AWS_ENDPOINT_URL, which end with this demo."
for cloud; do
	case $cloud in
	aws)
		say "AWS: private subnets in three zones, with three control-plane hosts and a bastion."
		export SLIPWAY_STATE_STORE=s3://slipway-state
		life aws.example.com nodes-us-east-1a \
			--zones us-east-1a,us-east-1b,us-east-1c --control-plane-count 3 --topology private --bastion
		;;
	gce)
		say "GCE: the same commands, for private hosts in three zones."
		export SLIPWAY_STATE_STORE=gs://slipway-state
		life gce.example.com nodes-us-central1-a --project sandbox \
			--zones us-central1-a,us-central1-b,us-central1-c --control-plane-count 3 --topology private
		;;
	*)
		echo "usage: demo.sh [aws|gce]..." >&2
		exit 1
		;;
	esac
done
say "Done. For a sandbox of your own: bin/slipway sandbox run -- bash"
