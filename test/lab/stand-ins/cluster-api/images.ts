// What guests' images differ in. Each function makes a lab host, which has today's arping and python3, like one of them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "../../harness/host.ts";

/** As image-builder's Ubuntu. */
export const withoutArping = (host: Host) => host.uninstall("arping");

/** python3 goes too, so that it cannot do the work. */
export async function withOldArping(host: Host) {
  await host.write(
    "/usr/local/bin/arping",
    readFileSync(join(import.meta.dirname, "arping-s20190709"), "utf8"),
    "755",
  );
  await host.uninstall("python3");
}

/** As Photon OS. */
export const refusingToForward = (host: Host) =>
  host.sh("echo AllowTcpForwarding no >>/etc/ssh/sshd_config; systemctl restart ssh");
