#!/bin/bash
# PID 1 of a lab host, in namespaces of its own. It mounts the host's file system, waits for a line on
# STATE/start while the harness plugs in the NICs, and becomes systemd. What the host writes stays in STATE.
set -euo pipefail
name=$1 state=$2 logs=$3 shared=$4
root=$state/root

# systemd takes the cgroup that it starts in for the machine's root.
if [[ -z ${JOINED:-} ]]; then
  cgroup=$name.$SRANDOM
  for parent in $KUBEMEND_LAB_CGROUPS; do
    mkdir "$parent/$cgroup"
    echo 0 >"$parent/$cgroup/cgroup.procs"
  done
  JOINED=1 exec unshare --cgroup bash "$0" "$@"
fi

mount -t overlay overlay -o "lowerdir=$KUBEMEND_LAB_ROOT/root,upperdir=$state/upper,workdir=$state/work" "$root"
bind() { mount --mkdir --bind "${@:3}" "$1" "$root$2"; }
bind "$state/containerd" /var/lib/containerd
bind "$state/kubelet" /var/lib/kubelet
bind "$logs/pods" /var/log/pods
bind "$KUBEMEND_LAB_PREFIX" "$KUBEMEND_LAB_PREFIX" -o ro
mount -t tmpfs -o mode=755 tmpfs "$root/run"
bind "$shared" "$shared"

# No device of this machine's is there, and the kernel's log is out of reach.
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/{full,null,random,tty,urandom,zero} "$root/dev"
cp -a /dev/null "$root/dev/console"
cp -a /dev/null "$root/dev/kmsg"
mkdir "$root/dev/net"
cp -a /dev/net/tun "$root/dev/net"
mount --mkdir -t devpts -o newinstance,ptmxmode=666,gid=5,mode=620 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"

# Of the kernel's settings, only the network's are the host's own. The rest are read-only.
mount -t proc proc "$root/proc"
bind "$root/proc/sys" /proc/sys
bind "$root/proc/sys/net" /proc/sys/net
mount -o remount,bind,ro "$root/proc/sys"
[[ ! -e /proc/sysrq-trigger ]] || bind /dev/null /proc/sysrq-trigger
# A kubelet stops unless the first six read as it wants them.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000 \
  "kernel/random/boot_id=$(</proc/sys/kernel/random/uuid)"; do
  key=${setting%=*}
  echo "${setting#*=}" >"$state/${key//\//.}"
  mount --bind "$state/${key//\//.}" "$root/proc/sys/$key"
done

mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
findmnt --raw --noheadings -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r target type options; do
  mount --mkdir -t "$type" -o "$options" "$type" "$root$target"
done

exec 3<>"$state/start"
cd "$root"
mkdir run/old-root
pivot_root . run/old-root
hash -r
umount --lazy /run/old-root
mount --make-rshared /

if [[ ! -s /etc/hostname ]]; then
  echo "$name" >/etc/hostname
  echo "127.0.0.1 localhost $name" >/etc/hosts
  : >/etc/resolv.conf
  tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
fi
# With IPv6, router solicitations would keep idle links busy. A NIC with an IPv6 address turns it on again.
[[ ! -d /proc/sys/net/ipv6 ]] || sysctl -qw net.ipv6.conf.{all,default}.disable_ipv6=1
sed -n '/^net\./p' /etc/sysctl.d/*.conf | sysctl --quiet --load=-
ip link set lo up

echo mounted
read -ru 3
exec setpriv --bounding-set -sys_time,-sys_module,-sys_rawio,-syslog,-wake_alarm,-audit_control \
  env -i container=lab /lib/systemd/systemd 3<&-
