import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Host } from "./host.ts";
import type { Lab } from "./lab.ts";
import { run } from "./process.ts";

export const hostKeyFile = "/etc/ssh/ssh_host_ed25519_key";

const keygen = (file: string) => ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", file];

/** One user and key for a lab. `config` is the value of `nodeAccess.ssh`. */
export async function sshAccess(lab: Lab, user = "capv") {
  const keyFile = join(lab.dir, `${user}.key`);
  if (!existsSync(keyFile)) await run(keygen(keyFile));
  const knownHostsFile = lab.file(`${user}.known_hosts`, "");

  /** Starts a real sshd with a new host key, for a user who has sudo. Gives the host's public key. */
  async function serveOn(host: Host, { known = true } = {}) {
    await host.sh(`useradd --create-home --no-log-init --password '*' --shell /bin/sh ${user}`);
    await host.run(keygen(hostKeyFile));
    await host.write(`/etc/sudoers.d/${user}`, `${user} ALL=(ALL) NOPASSWD: ALL\n`, "440");
    await host.write("/etc/ssh/authorized_keys", readFileSync(`${keyFile}.pub`, "utf8"));
    await host.write(
      "/etc/ssh/sshd_config",
      `HostKey ${hostKeyFile}\nAuthorizedKeysFile /etc/ssh/authorized_keys\nPasswordAuthentication no\n`,
    );
    await host.enableUnit("ssh");
    const hostKey = (await host.sh(`cat ${hostKeyFile}.pub`)).trim();
    if (known) appendFileSync(knownHostsFile, `${host.address} ${hostKey}\n`);
    return hostKey;
  }

  return { config: { user, keyFile, knownHostsFile }, serveOn };
}
