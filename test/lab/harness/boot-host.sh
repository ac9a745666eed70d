#!/bin/bash
# PID 1 of a lab host, in namespaces of its own. Its root is a copy-on-write view of this machine's,
# so it has the usual paths and programs, and nothing that it writes reaches the disk.
set -euo pipefail
name=$1 state=$2 logs=$3 shared=$4
stand_ins=$(dirname "$0")/../stand-ins
root=$state/root

mkdir -p "$state"
mount -t tmpfs tmpfs "$state"
mkdir "$state"/{upper,work,root}
mount -t overlay overlay -o "lowerdir=/,upperdir=$state/upper,workdir=$state/work" "$root"
mount -t proc proc "$root/proc"
mount -t sysfs sysfs "$root/sys"
mount --rbind /sys/fs/cgroup "$root/sys/fs/cgroup"
mount --rbind /dev "$root/dev"
# These also hide what a real kubelet, runtime or CNI keeps on this machine.
for folder in run var/log var/lib/{kubelet,containerd,cni,calico} etc/{cni,kubernetes} opt/cni; do
  mkdir -p "$root/$folder"
  mount -t tmpfs -o mode=755 tmpfs "$root/$folder"
done
mkdir -p "$root"{"$shared","$KUBEMEND_LAB_PREFIX",/var/log/units,/run/units,/run/old-root}
mount --bind "$shared" "$root$shared"
mount --bind -o ro "$KUBEMEND_LAB_PREFIX" "$root$KUBEMEND_LAB_PREFIX"
mount --bind "$logs" "$root/var/log/units"
install "$stand_ins/systemctl" "$stand_ins/journalctl" "$root/usr/bin"

cd "$root"
pivot_root . run/old-root
umount --lazy /run/old-root
mount --make-rshared /

# A kubelet writes these machine-wide settings unless they read as it wants them.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  key=${setting%=*}
  echo "${setting#*=}" >"/run/${key//\//.}"
  mount --bind "/run/${key//\//.}" "/proc/sys/$key"
done

hostname "$name"
rm -f /etc/{hostname,hosts,resolv.conf,machine-id}
echo "$name" >/etc/hostname
echo "127.0.0.1 localhost $name" >/etc/hosts
: >/etc/resolv.conf
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
# With IPv6, router solicitations would keep idle links busy.
[[ ! -d /proc/sys/net/ipv6 ]] || sysctl -qw net.ipv6.conf.{all,default}.disable_ipv6=1
ip link set lo up

echo booted
sleep infinity &
wait
