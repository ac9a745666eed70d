#!/bin/bash
# What an operator's script would do about the VXLAN fault: the same checks as the playbook, and the same patch.
# Usage: repair-vxlan.sh IMAGE
set -euo pipefail
image=$1

kubectl get ippools.crd.projectcalico.org -o jsonpath='{.items[*].spec.vxlanMode}' | grep -q Always
if kubectl -n kube-system get daemonset/calico-node pods -o json | grep -q FELIX_VXLANENABLED; then exit 1; fi
[[ $(kubectl get felixconfigurations.crd.projectcalico.org -o jsonpath='{.items[*].spec.vxlanEnabled}') == false ]]

lacks_device() {
  local spec="{\"spec\":{\"nodeName\":\"$1\",\"hostNetwork\":true,\"terminationGracePeriodSeconds\":0}}"
  kubectl run "probe-$1" --image "$image" --labels probe=yes --restart Never --overrides "$spec" --command -- sleep 300
  kubectl wait --for condition=Ready "pod/probe-$1"
  local seen
  seen=$(kubectl exec "probe-$1" -- sh -c 'ip link && ip route')
  [[ $seen != *vxlan.calico* ]]
}

checks=()
for node in $(kubectl get nodes -o jsonpath='{.items[*].metadata.name}'); do
  lacks_device "$node" &
  checks+=($!)
done
for check in "${checks[@]}"; do wait "$check"; done

kubectl patch felixconfigurations.crd.projectcalico.org default --type merge -p '{"spec":{"vxlanEnabled":true}}'
kubectl delete pods -l probe=yes
