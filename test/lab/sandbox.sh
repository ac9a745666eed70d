#!/bin/bash
# Runs a command in new network, mount and PID namespaces: it reaches nothing outside, and all that it
# starts ends with it.
# Usage: sandbox.sh NAME COMMAND...   Logs go to .kubemend/lab/NAME.
set -euo pipefail

name=$(basename "$1" .test.ts)
shift

export KUBEMEND_LAB_PREFIX=${KUBEMEND_LAB_PREFIX:-/opt/kubemend-lab}
KUBEMEND_LAB_ROOT=$(realpath .kubemend/lab-root)
export KUBEMEND_LAB_ROOT
export KUBEMEND_LAB_LOGS=$PWD/.kubemend/lab/$name
export PATH=$PATH:/usr/sbin:/sbin:$KUBEMEND_LAB_PREFIX/bin
unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY KUBECONFIG NODE_EXTRA_CA_CERTS
rm -rf "$KUBEMEND_LAB_LOGS"
mkdir -p "$KUBEMEND_LAB_LOGS"

# Cgroups are the one thing that outlives the namespaces.
cgroups=() sandbox=
clean_up() {
  kill -KILL "$sandbox" 2>/dev/null || true
  for cgroup in "${cgroups[@]}"; do
    for _ in {1..150}; do
      find "$cgroup" -depth -type d -delete 2>/dev/null && break
      sleep 0.2
    done
  done
}
trap clean_up EXIT
trap 'exit 130' INT TERM

# The hosts' parent in each hierarchy. In version 1 it is under this process's own cgroup, whose limits then hold.
# Version 2 gives no controller to the children of a cgroup that has processes, so there it is at the top.
while IFS=: read -r _ controllers own; do
  cgroup=/sys/fs/cgroup/${controllers#name=}$own/kubemend-lab-$$
  [[ -n $controllers ]] || cgroup=$(findmnt --noheadings --first-only -t cgroup2 -o TARGET)/kubemend-lab-$$
  mkdir "$cgroup"
  cgroups+=("$cgroup")
  if [[ $controllers == cpuset ]]; then
    for file in cpus mems; do cat "$cgroup/../cpuset.$file" >"$cgroup/cpuset.$file"; done
    echo 1 >"$cgroup/cgroup.clone_children"
  elif [[ -z $controllers ]]; then
    for controller in $(<"$cgroup/cgroup.controllers"); do echo "+$controller" >"$cgroup/cgroup.subtree_control"; done
  fi
done </proc/self/cgroup
export KUBEMEND_LAB_CGROUPS=${cgroups[*]}

# The inner shell stays as PID 1, to reap orphans.
setpriv --pdeathsig KILL unshare --net --mount --pid --fork --kill-child --mount-proc bash -ec '
  mount -t tmpfs -o mode=755 tmpfs /run
  ip link set lo up
  echo 0 >/proc/sys/net/ipv4/ip_forward
  "$@" &
  wait $!
' sandbox "$@" &
sandbox=$!
wait "$sandbox"
