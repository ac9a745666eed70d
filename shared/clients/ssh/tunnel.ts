import { promisify } from "node:util";
import type { Client, ClientChannel } from "ssh2";
import type { SshConfig } from "../../config/cluster.ts";
import { Failure } from "../../domain/failure.ts";
import { withPort } from "../../domain/ip.ts";
import { shellWord } from "../../domain/text.ts";
import { describeHop, type Hop } from "./hop.ts";
import { runOverSsh } from "./run.ts";

interface Through {
  hop: Hop;
  client: Client;
}

/** SSH_OPEN_ADMINISTRATIVELY_PROHIBITED, in RFC 4254. A host that is down gives another reason. */
const isProhibited = (error: unknown) => error instanceof Error && "reason" in error && error.reason === 1;

async function relay({ hop, client }: Through, { host, port }: Hop): Promise<ClientChannel> {
  // A relay that cannot start would look like a host that hangs up.
  await runOverSsh(client, hop, false, { access: "host-network", argv: () => ["socat", "-V"], parse() {} });
  const target = `TCP:${withPort(host, port)}`;
  const channel = await promisify<string, ClientChannel>(client.exec).call(
    client,
    `socat - ${shellWord(target)}`,
  );
  channel.stderr.resume();
  return channel;
}

/** A stream to the next hop's sshd. The login and the host key check run over it, end to end. */
export async function openTunnel(through: Through, to: Hop, config: SshConfig): Promise<ClientChannel> {
  try {
    return await new Promise<ClientChannel>((resolve, reject) =>
      through.client.forwardOut("127.0.0.1", 0, to.host, to.port, (error, channel) =>
        error ? reject(error) : resolve(channel),
      ),
    );
  } catch (error) {
    if (!isProhibited(error)) throw error;
    if (config.relayWithSocat) return relay(through, to);
    throw new Failure(
      "denied",
      `${describeHop(through.hop)} refuses TCP forwarding, so it gives no way to ${describeHop(to)}`,
      "Set AllowTcpForwarding to yes or local in its sshd_config, or set nodeAccess.ssh.relayWithSocat.",
    );
  }
}
