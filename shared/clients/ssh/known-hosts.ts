import { createHash, createHmac } from "node:crypto";

export interface KnownKey {
  type: string;
  /** In base64. */
  key: string;
  revoked: boolean;
}

export function fingerprint(key: Buffer): string {
  return `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
}

/** A key's blob starts with its type, after a length. */
export function keyType(key: Buffer): string {
  return key.length < 4 ? "" : key.toString("latin1", 4, 4 + key.readUInt32BE(0));
}

function globMatches(pattern: string, name: string): boolean {
  const source = pattern
    .replace(/[\\^$.+()[\]{}|]/g, "\\$&")
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  return new RegExp(`^${source}$`, "i").test(name);
}

function hostsMatch(hosts: string, name: string): boolean {
  if (hosts.startsWith("|1|")) {
    const [, , salt = "", hash] = hosts.split("|");
    return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === hash;
  }
  const matching = hosts.split(",").filter((pattern) => globMatches(pattern.replace(/^!/, ""), name));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

/** The keys that an OpenSSH known_hosts file lists for a host under any of its names. */
export function knownKeys(text: string, hostNames: readonly string[], port: number): KnownKey[] {
  const names = hostNames.map((name) => (port === 22 ? name : `[${name}]:${port}`).toLowerCase());
  return text.split("\n").flatMap((line) => {
    const words = line.trim().split(/\s+/);
    const marker = words[0]?.startsWith("@") ? words.shift() : undefined;
    const [hosts, type, key] = words;
    // A @cert-authority line vouches for certificates, which the SSH library cannot check.
    if (!hosts || !type || !key || hosts.startsWith("#") || (marker && marker !== "@revoked")) return [];
    return names.some((name) => hostsMatch(hosts, name)) ? { type, key, revoked: marker === "@revoked" } : [];
  });
}
