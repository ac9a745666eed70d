import { homedir } from "node:os";
import { join } from "node:path";
import type { ServerHostKeyAlgorithm } from "ssh2";
import type { SshConfig } from "../../config/cluster.ts";
import { readText } from "../../config/text.ts";
import { Failure, messageOf } from "../../domain/failure.ts";
import { codeOf } from "../net/trouble.ts";
import { describeHop, type Hop } from "./hop.ts";
import { fingerprint, keyType, knownKeys } from "./known-hosts.ts";

const ALGORITHMS: [ServerHostKeyAlgorithm, keyType: string][] = [
  ["ssh-ed25519", "ssh-ed25519"],
  ["ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"],
  ["ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"],
  ["ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"],
  ["rsa-sha2-512", "ssh-rsa"],
  ["rsa-sha2-256", "ssh-rsa"],
];

export interface HostKeyCheck {
  /** Those with a known key come first, so that the host shows a key which can be checked. */
  algorithms: ServerHostKeyAlgorithm[];
  /** Throws `Failure` unless the key is the host's. */
  verify(key: Buffer): Promise<void>;
}

export async function hostKeyCheck(hop: Hop, config: SshConfig): Promise<HostKeyCheck> {
  const file = config.knownHostsFile ?? join(homedir(), ".ssh", "known_hosts");
  const text = await readText(file).catch((error: unknown) => {
    if (codeOf(error) === "ENOENT") return "";
    throw new Failure(
      "refused",
      `Cannot read ${file}: ${messageOf(error)}`,
      "Correct nodeAccess.ssh.knownHostsFile.",
    );
  });
  const known = knownKeys(text, [hop.host, ...hop.aliases], hop.port);
  const isKnown = (type: string) => known.some((entry) => entry.type === type && !entry.revoked);
  const name = describeHop(hop);

  return {
    algorithms: ALGORITHMS.toSorted(([, a], [, b]) => Number(isKnown(b)) - Number(isKnown(a))).map(
      ([algorithm]) => algorithm,
    ),
    async verify(key) {
      const offered = key.toString("base64");
      const shown = `${keyType(key)} ${fingerprint(key)}`;
      const listed = known.filter((entry) => entry.key === offered);
      const refuse = (reason: string, remedy: string) =>
        new Failure("denied", `The host key of ${name} (${shown}) ${reason}`, remedy);
      const confirm = "Confirm that key at the host's console";

      if (listed.some((entry) => entry.revoked))
        throw refuse(`is revoked in ${file}`, "Give that host a new key.");
      if (listed.length > 0) return;
      if (hop.firstUse && config.trustOnFirstUse) {
        if (await hop.firstUse.trusts(fingerprint(key))) return;
        throw refuse("is not the one that this machine first showed", `${confirm}, and add it to ${file}.`);
      }
      const machines = hop.firstUse
        ? " For Machines, which get new keys, set nodeAccess.ssh.trustOnFirstUse."
        : "";
      if (known.some((entry) => !entry.revoked)) {
        throw refuse(`differs from the one in ${file}`, `${confirm}, and replace the old one.${machines}`);
      }
      const scan = `ssh-keyscan ${hop.port === 22 ? "" : `-p ${hop.port} `}${hop.host} >> ${file}`;
      throw refuse(`is not in ${file}`, `${confirm}, and add it: ${scan}.${machines}`);
    },
  };
}
