#!/bin/bash
# Runs a command in new network, mount and PID namespaces: it reaches nothing outside, and all that it
# starts ends with it.
# Usage: sandbox.sh NAME COMMAND...   Logs go to .kubemend/lab/NAME.
set -euo pipefail

name=$(basename "$1" .test.ts)
shift

export KUBEMEND_LAB_PREFIX=${KUBEMEND_LAB_PREFIX:-/opt/kubemend-lab}
export KUBEMEND_LAB_CGROUP=kubemend-lab-$$
export KUBEMEND_LAB_LOGS=$PWD/.kubemend/lab/$name
export PATH=$PATH:/usr/sbin:/sbin:$KUBEMEND_LAB_PREFIX/bin
unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY KUBECONFIG NODE_EXTRA_CA_CERTS
rm -rf "$KUBEMEND_LAB_LOGS"
mkdir -p "$KUBEMEND_LAB_LOGS"

# Cgroups are the one thing that outlives the namespaces.
clean_up() {
  kill -KILL "$sandbox" 2>/dev/null || true
  shopt -s nullglob
  for _ in {1..50}; do
    local left=(/sys/fs/cgroup/{,*/}"$KUBEMEND_LAB_CGROUP"/)
    ((${#left[@]})) || break
    find "${left[@]}" -depth -type d -delete 2>/dev/null || sleep 0.2
  done
}

# The inner shell stays as PID 1, to reap orphans.
setpriv --pdeathsig KILL unshare --net --mount --pid --fork --kill-child --mount-proc bash -ec '
  mount -t tmpfs -o mode=755 tmpfs /run
  ip link set lo up
  echo 0 >/proc/sys/net/ipv4/ip_forward
  "$@" &
  wait $!
' sandbox "$@" &
sandbox=$!
trap clean_up EXIT
trap 'exit 130' INT TERM
wait "$sandbox"
