import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { run, sh } from "./process.ts";
import { sandbox } from "./sandbox.ts";

/** The image of the lab's own pods. */
export const toolboxImage = "lab.invalid/toolbox:1";

/** kubemend's default, so that a bare kubeconfig is enough. */
export const probeImage = "docker.io/nicolaka/netshoot:v0.13";

const words = (text: string) => text.trim().split(/\s+/);

/** iptables loads its matches and targets at run time, and one of them needs libm. */
export const netfilterFiles = words(`
  conntrack nft iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore
  /etc/protocols /usr/lib/*/xtables /usr/lib/*-gnu/libm.so.6`);

/** BusyBox's own shell would run its built-in ip and ping in place of the real ones. */
const shellFiles = ["busybox", "dash=/usr/bin/sh"];

/**
 * Of what netshoot's Dockerfile installs on Alpine, the programs that a probe might call. It has neither coreutils
 * nor procps, so BusyBox's applets serve for those, and it has no iptables-legacy.
 */
const stockProbeFiles = [
  ...netfilterFiles,
  ...words(`
    arping bash bird birdc bridge curl dig ethtool ip iptables-nft iptables-nft-save ip6tables-nft-save nsenter nstat
    openssl ping socat ss tc /etc/iproute[2] /usr/share/iproute[2]`),
];

const toolboxFiles = [
  ...stockProbeFiles,
  ...words("cat chroot date iptables-legacy iptables-legacy-save stat sysctl timeout"),
];

/** Runs a script of this folder in a new folder of the cache, once for each recipe, and gives that folder. */
async function cached(script: string, args: string[], stamps: unknown = []) {
  const path = join(import.meta.dirname, `build-${script}.sh`);
  const recipe = JSON.stringify([readFileSync(path, "utf8"), args, stamps]);
  const key = createHash("sha256").update(recipe).digest("hex").slice(0, 16);
  const folder = join(sandbox.prefix, "var/cache", `${script}-${key}`);
  await run(["bash", join(import.meta.dirname, "cached.sh"), folder, "bash", path, ...args]);
  return folder;
}

/**
 * A docker-archive of this machine's files and their libraries, with no shell. A file is a name on PATH or an
 * absolute pattern, and `=PATH` after it puts it elsewhere. It is cached until one of them changes.
 */
export async function buildBareImage(name: string, files: string[], config: object = {}) {
  const lookUps = files.map((file) => {
    const [source, destination = "$path"] = file.split("=");
    return source.startsWith("/")
      ? `for path in ${source}; do [ ! -e $path ] || echo $path=${destination}; done`
      : `path=$(which ${source}); echo $path=${destination}`;
  });
  const copies = words(await sh(lookUps.join("\n")));
  const stamps = copies.map((copy) => statSync(copy.split("=")[0]).mtimeMs);
  const settings = JSON.stringify({ Env: ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"], ...config });
  return join(await cached("image", [name, settings, ...copies], stamps), "image.tar");
}

/** The same with a shell and BusyBox. By default it sleeps. */
export const buildImage = (name: string, files: string[]) =>
  buildBareImage(name, [...shellFiles, ...files], { Cmd: ["sleep", "infinity"] });

export interface ImageOptions {
  /** More programs or files for the toolbox image. */
  programs?: string[];
  /** Programs to leave out of kubemend's default image, which has the stock one's tools. BusyBox's applet of the same name then takes the place of one. */
  probeWithout?: string[];
}

/** A containerd store with the lab's images and these others, from which every node starts. */
export async function buildImageStore(options: ImageOptions, others: string[] = []) {
  const { programs = [], probeWithout = [] } = options;
  const archives = await Promise.all([
    buildImage(toolboxImage, [...toolboxFiles, ...programs]),
    buildImage(
      probeImage,
      stockProbeFiles.filter((file) => !probeWithout.includes(file)),
    ),
  ]);
  return cached("store", [...archives, ...others]);
}
