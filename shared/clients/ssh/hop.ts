import { isIPv6 } from "node:net";
import { userInfo } from "node:os";
import type { SshConfig } from "../../config/cluster.ts";
import { Failure } from "../../domain/failure.ts";
import type { Secret } from "../../domain/secret.ts";
import { plainLine } from "../../domain/text.ts";
import type { SshPlace } from "../node-shell.ts";

/** One host on the way, and how to log in to it. */
export interface Hop {
  host: string;
  port: number;
  user: string;
  keyFile?: string;
  passphrase?: Secret;
  /** Other names that known_hosts may have it under. */
  aliases: readonly string[];
  firstUse?: SshPlace["firstUse"];
}

const ADDRESS = /^(?:([\w.][\w.-]*)@)?(?:\[([\da-f:.]+)\]|(\w[\w.-]*))(?::(\d{1,5}))?$/i;

type Login = Pick<SshConfig, "user" | "keyFile" | "passphrase" | "port">;

export function hopTo({ address, firstUse }: SshPlace, login: Login, aliases: readonly string[] = []): Hop {
  const [, user, bracketed, plain, port] = ADDRESS.exec(isIPv6(address) ? `[${address}]` : address) ?? [];
  const host = bracketed ?? plain;
  if (!host || (port && (Number(port) < 1 || Number(port) > 65535))) {
    const reason = `"${plainLine(address, 100)}" is not the address of a host`;
    throw new Failure("refused", reason, "Give it as [USER@]HOST[:PORT].");
  }
  const { keyFile, passphrase } = login;
  const name = user ?? login.user ?? userInfo().username;
  return { host, port: Number(port ?? login.port), user: name, keyFile, passphrase, aliases, firstUse };
}

export function jumpHops(config: SshConfig): Hop[] {
  return config.jumpHosts.map(({ host, port, user = config.user, keyFile, passphrase }) =>
    hopTo(
      { address: host },
      {
        port,
        user,
        ...(keyFile ? { keyFile, passphrase } : { keyFile: config.keyFile, passphrase: config.passphrase }),
      },
    ),
  );
}

export function describeHop({ host, port }: Hop): string {
  return port === 22 ? host : `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
