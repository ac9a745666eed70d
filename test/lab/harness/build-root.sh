#!/bin/bash
# Fills the current folder: root/ is the file system that every lab host boots, and etcd/ holds etcd 3.5.
# It needs the network, so run.sh calls it outside the sandbox.
set -euo pipefail
programs=$1
source /etc/os-release
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $VERSION_CODENAME" | sed -n 1p)

bootstrap() {
  unshare --mount --pid --fork --kill-child --mount-proc mmdebstrap --quiet --mode=root \
    --aptopt='Acquire::Check-Valid-Until "false"' "$@" ${mirror:+"$mirror"}
}

# kubeadm probes etcd's /livez and /readyz, which the 3.4 of Debian 12 and of conda-forge lacks.
bootstrap --variant=extract --include=etcd-server,etcd-client trixie trixie &
etcd=$!

packages=(bind9-dnsutils bird2 chrony conntrack containerd containernetworking-plugins curl dbus ethtool firewalld
  iproute2 iptables iputils-arping iputils-ping kmod network-manager nftables openssh-server openssl procps
  prometheus-node-exporter python3 runc socat sudo systemd systemd-sysv)
bootstrap --variant=apt --include="${packages[*]}" --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/'{doc,locale,man}'/*' "$VERSION_CODENAME" root

wait "$etcd"
mkdir etcd
mv trixie/usr/bin/etcd{,ctl,utl} etcd
rm -rf trixie

put() { install -D -m 644 /dev/stdin "root$1"; }

cp "$programs"/kube{adm,ctl,let} etcd/etcdctl root/usr/bin

# These would act on the kernel or the devices, which all hosts share with this machine, or would only take time.
systemctl() { chroot root systemctl --quiet --root / "$@"; }
systemctl mask \
  systemd-{binfmt,firstboot,modules-load,network-generator,pstore,random-seed,remount-fs,repart,sysctl,sysext}.service \
  systemd-{timesyncd,udev-trigger,udevd}.service systemd-udevd-{control,kernel}.socket systemd-journald-audit.socket \
  proc-sys-fs-binfmt_misc.{automount,mount} sys-kernel-{config,debug,tracing}.mount sys-fs-fuse-connections.mount \
  dev-hugepages.mount {console-getty,e2scrub_reap,kmod-static-nodes,ldconfig,modprobe@}.service {getty,timers}.target
systemctl disable bird chrony containerd firewalld NetworkManager{,-wait-online} prometheus-node-exporter ssh
rm root/etc/ssh/ssh_host_* root/etc/{hostname,resolv.conf}
rm -rf root/var/lib/dbus/machine-id root/var/log/journal

put /etc/systemd/journald.conf.d/lab.conf <<'INI'
[Journal]
ReadKMsg=no
Audit=
INI

# On a real host a udev rule does this. Without it, NetworkManager takes the pods' devices.
put /etc/NetworkManager/conf.d/10-no-udev.conf <<'INI'
[device-veth]
match-device=interface-name:veth*
managed=0
INI

# The unit would load a kernel module first.
put /etc/systemd/system/containerd.service.d/lab.conf <<'INI'
[Service]
ExecStartPre=
INI

# The settings of the kubelet and kubeadm packages' units.
put /usr/lib/systemd/system/kubelet.service <<'INI'
[Unit]
Description=kubelet: The Kubernetes Node Agent
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
INI
put /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'INI'
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
INI
