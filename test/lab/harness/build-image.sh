#!/bin/bash
# Writes WORK/image.tar, a docker-archive that holds these files, their libraries and busybox.
# Usage: build-image.sh NAME WORK PATH...
set -euo pipefail
name=$1
cd "$2"
shift 2

mkdir -p root/{usr/{bin,sbin,lib,lib64},etc,root,run,var}
mkdir -m 1777 root/tmp
ln -s usr/{bin,sbin,lib,lib64} root/
ln -s ../run root/var/run
printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/sh >root/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >root/etc/group

# iptables loads its matches and targets at run time.
extras=(/usr/bin/dash /usr/bin/busybox /etc/protocols /etc/iproute2 /usr/share/iproute2 /usr/lib/*/xtables)
libraries=$({ ldd "$@" /usr/bin/dash 2>/dev/null || true; } | grep -oP '/\S+(?= \(0x)' | sort -u)
for path in "$@" "${extras[@]}" $libraries; do
  [[ -e $path ]] || continue
  mkdir -p "root${path%/*}"
  cp -rLT "$path" "root$path"
done
# busybox's own shell would run its built-in ip and ping in place of the real ones.
ln -s dash root/usr/bin/sh
for applet in $(busybox --list); do
  [[ -e root/usr/bin/$applet || -e root/usr/sbin/$applet ]] || ln -s busybox "root/usr/bin/$applet"
done

tar -C root -cf layer.tar .
cat >config.json <<JSON
{
  "architecture": "$(dpkg --print-architecture)",
  "os": "linux",
  "config": { "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"], "Cmd": ["sleep", "infinity"] },
  "rootfs": { "type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -d' ' -f1)"] },
  "history": [{ "created_by": "build-image.sh" }]
}
JSON
echo "[{ \"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"] }]" >manifest.json
tar -cf image.tar manifest.json config.json layer.tar
