import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { run, sh } from "./process.ts";
import { sandbox } from "./sandbox.ts";

export const toolboxImage = "lab.invalid/toolbox:1";

const toolboxPrograms = `
  arping bash bird birdc bridge cat chroot conntrack curl dash date dig dnsmasq ethtool ip iptables iptables-save iptables-restore
  iptables-legacy iptables-legacy-save iptables-nft iptables-nft-save nft nsenter nstat openssl ping socat ss
  stat sysctl timeout`
  .trim()
  .split(/\s+/);

/**
 * A docker-archive of this machine's programs, their libraries and busybox. `programs` are names on PATH,
 * or absolute paths of any file or folder. It is cached until one of them changes.
 */
export async function buildImage(name: string, programs: string[]): Promise<string> {
  const script = join(import.meta.dirname, "build-image.sh");
  const found = await sh(programs.map((p) => (p.startsWith("/") ? `echo ${p}` : `which ${p}`)).join("\n"));
  const paths = found.trim().split("\n");
  const stamps = paths.map((path) => [path, statSync(path).mtimeMs]);
  const key = createHash("sha256")
    .update(JSON.stringify([name, stamps, readFileSync(script, "utf8")]))
    .digest("hex");
  const cache = join(sandbox.prefix, "var/cache/images");
  const archive = join(cache, `${key.slice(0, 16)}.tar`);
  if (existsSync(archive)) return archive;

  const work = join(cache, `${sandbox.cgroup}-${key}`);
  mkdirSync(work, { recursive: true });
  await run(["bash", script, name, work, ...paths]);
  renameSync(join(work, "image.tar"), archive);
  rmSync(work, { recursive: true });
  return archive;
}

export const buildToolbox = (more: string[] = []) => buildImage(toolboxImage, [...toolboxPrograms, ...more]);
