#!/bin/bash
# Makes the current folder a containerd store that holds these docker-archives, unpacked.
set -euo pipefail
state=$(mktemp -d -p /run)
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n' >"$state/config"
containerd --config "$state/config" --root "$PWD" --state "$state" --address "$state/socket" &
trap 'kill $!; wait' EXIT
until [[ -S $state/socket ]]; do kill -0 $! && sleep 0.1 || exit; done
for archive in "$@"; do ctr --address "$state/socket" -n k8s.io images import "$archive"; done
