#!/bin/bash
# Installs the programs that a group of tests needs, from Debian and conda-forge.
set -euo pipefail

prefix=${KUBEMEND_LAB_PREFIX:-/opt/kubemend-lab}

case ${1:-} in
  lab)
    debian=(bind9-dnsutils bird2 buildah busybox-static conntrack containerd curl dnsmasq-base ethtool haproxy
      iproute2 iptables iputils-arping iputils-ping libcap2-bin mmdebstrap nftables openssh-client openssl
      postgresql procps prometheus prometheus-alertmanager redis-server runc socat)
    conda=(coredns kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 kubernetes-helm moto flask
      flask-cors)
    ;;
  services)
    debian=(chromium golang-github-vmware-govmomi-dev golang-go openssh-client openssh-server openssl postgresql
      prometheus prometheus-alertmanager redis-server strace sudo tinyproxy webhook wrk)
    conda=(cfn-lint kubernetes-helm moto flask flask-cors)
    ;;
  *)
    echo "Usage: $0 lab|services" >&2
    exit 2
    ;;
esac

fail() {
  echo "$*" >&2
  exit 1
}

install_debian() {
  command -v dpkg-query >/dev/null || fail "These tests need Debian 12 or later: dpkg is missing."
  local installed missing=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
  for name in "${debian[@]}"; do
    grep -qx "installed $name" <<<"$installed" || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || fail "Run this as root, to install: ${missing[*]}"

  # The tests start servers of their own, so a package must neither start its service nor enable it.
  if [[ ! -e /usr/sbin/policy-rc.d ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
  fi
  local enabled=/etc/systemd/system/multi-user.target.wants before
  before=$(ls "$enabled" 2>/dev/null || true)
  echo "Installing from Debian: ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  for unit in "$enabled"/*; do
    if [[ -L $unit ]] && ! grep -qxF "${unit##*/}" <<<"$before"; then rm "$unit"; fi
  done
}

install_conda() {
  local missing=() verb=create
  for spec in "${conda[@]}"; do
    compgen -G "$prefix/conda-meta/${spec%=*}-[0-9]*.json" >/dev/null || missing+=("$spec")
  done
  ((${#missing[@]})) || return 0
  command -v micromamba >/dev/null ||
    fail "micromamba is needed to install ${missing[*]} from conda-forge. See https://mamba.readthedocs.io"
  mkdir -p "$(dirname "$prefix")" 2>/dev/null || true
  [[ -w $prefix || -w $(dirname "$prefix") ]] ||
    fail "Cannot write to $prefix. Run this as root, or set KUBEMEND_LAB_PREFIX to a folder of your own."
  [[ -d $prefix/conda-meta ]] && verb=install
  echo "Installing from conda-forge into $prefix: ${missing[*]}"
  micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}"
}

# The hosts' file system is built once for each recipe and Kubernetes version. The harness follows the link to it.
build_lab_root() {
  local harness key
  harness=$(realpath "$(dirname "$0")/lab/harness")
  key=$({ cat "$harness/build-root.sh" /etc/os-release && "$prefix/bin/kubelet" --version; } | sha256sum)
  local folder=$prefix/var/cache/root-${key:0:16}
  [[ -d $folder ]] || echo "Building the lab hosts' file system in $folder"
  bash "$harness/cached.sh" "$folder" bash "$harness/build-root.sh" "$prefix/bin"
  mkdir -p "$harness/../../../.kubemend"
  ln -sfn "$folder" "$harness/../../../.kubemend/lab-root"
}

install_debian
install_conda
[[ $1 != lab ]] || build_lab_root
