#!/bin/bash
# Writes image.tar, a docker-archive that holds these files and their libraries.
# Usage: build-image.sh NAME CONFIG_JSON SOURCE=DESTINATION...
set -euo pipefail
name=$1 config=$2
shift 2

mkdir -p root/{usr/{bin,sbin,lib,lib64},etc,root,run,var}
mkdir -m 1777 root/tmp
ln -s usr/{bin,sbin,lib,lib64} root/
ln -s ../run root/var/run
printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/sh >root/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >root/etc/group

# conda-forge's Go programs need the loader, though ldd calls them static. dash brings it in.
libraries=$({ ldd "${@%%=*}" /usr/bin/dash 2>/dev/null || true; } | grep -oP '/\S+(?= \(0x)' | sort -u)
for path in "$@" $libraries; do
  destination=root${path#*=}
  mkdir -p "${destination%/*}"
  cp -rLT "${path%%=*}" "$destination"
done
if [[ -e root/usr/bin/busybox ]]; then
  for applet in $(busybox --list); do
    [[ -e root/usr/bin/$applet || -e root/usr/sbin/$applet ]] || ln -s busybox "root/usr/bin/$applet"
  done
fi
# CoreDNS listens on port 53 as a plain user.
[[ ! -e root/coredns ]] || setcap cap_net_bind_service=+ep root/coredns

tar --xattrs -C root -cf layer.tar .
cat >config.json <<JSON
{
  "architecture": "$(dpkg --print-architecture)",
  "os": "linux",
  "config": $config,
  "rootfs": { "type": "layers", "diff_ids": ["sha256:$(openssl sha256 -r layer.tar | cut -d' ' -f1)"] },
  "history": [{ "created_by": "build-image.sh" }]
}
JSON
echo "[{ \"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"] }]" >manifest.json
tar -cf image.tar manifest.json config.json layer.tar
rm -r root layer.tar
