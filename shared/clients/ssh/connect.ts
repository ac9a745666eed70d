import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { AnyAuthMethod, Client, ClientChannel } from "ssh2";
import type { SshConfig } from "../../config/cluster.ts";
import { Failure, messageOf } from "../../domain/failure.ts";
import { formatDuration, SECOND } from "../../domain/time.ts";
import { connectionFailure } from "../net/trouble.ts";
import { describeHop, type Hop } from "./hop.ts";
import { hostKeyCheck } from "./host-key.ts";
import { openTunnel } from "./tunnel.ts";

const USUAL_KEYS = ["id_ed25519", "id_ecdsa", "id_rsa"];

const loadSsh = async () => (await import("ssh2")).default;

async function waysToLogIn({ user: username, keyFile, passphrase }: Hop): Promise<AnyAuthMethod[]> {
  const { utils } = await loadSsh();
  async function withKey(file: string): Promise<AnyAuthMethod> {
    const key = utils.parseKey(await readFile(file), passphrase?.reveal());
    if (key instanceof Error) throw key;
    if (!key.isPrivateKey()) throw new Error("it is a public key");
    return { type: "publickey", username, key };
  }
  if (keyFile) {
    const way = await withKey(keyFile).catch((error: unknown) => {
      const remedy =
        "Name a private key in --ssh-key or nodeAccess.ssh.keyFile, with its passphrase if it has one.";
      throw new Failure("denied", `Cannot use the SSH key ${keyFile}: ${messageOf(error)}`, remedy);
    });
    return [way];
  }
  const files = USUAL_KEYS.map((name) => join(homedir(), ".ssh", name)).filter((file) => existsSync(file));
  // A usual key that is locked is most likely in the agent.
  const ways = (await Promise.allSettled(files.map(withKey))).flatMap((key) =>
    key.status === "fulfilled" ? key.value : [],
  );
  const agent = process.env.SSH_AUTH_SOCK;
  if (agent) ways.unshift({ type: "agent", username, agent });
  if (ways.length > 0) return ways;
  throw new Failure(
    "denied",
    "Found no SSH key and no SSH agent",
    "Name a key in --ssh-key or nodeAccess.ssh.keyFile.",
  );
}

const levelOf = (error: unknown) => (error instanceof Error && "level" in error ? error.level : undefined);

function explain(error: unknown, hop: Hop, through: Hop | undefined): Failure {
  if (error instanceof Failure) return error;
  const name = describeHop(hop);
  if (levelOf(error) === "client-authentication") {
    const remedy =
      "Correct nodeAccess.ssh.user and keyFile (or the user@ and --ssh-key), or add that key to the user's authorized_keys. Cluster API's templates give the key to capv on vSphere, and to root on Cloud Director.";
    return new Failure("denied", `${name} does not let ${hop.user} log in with that SSH key`, remedy);
  }
  const reach = through
    ? `Check that sshd runs there, and that ${describeHop(through)} can reach it.`
    : "Check that sshd runs there and can be reached from here, or set nodeAccess.ssh.jumpHosts.";
  const server = `${name} by SSH${through ? ` through ${describeHop(through)}` : ""}`;
  return connectionFailure(error, server, { reach, trust: reach });
}

/** Logs in to one hop. The connection lasts until `signal` is aborted. */
export async function logIn(
  hop: Hop,
  through: { hop: Hop; client: Client } | undefined,
  config: SshConfig,
  signal: AbortSignal,
): Promise<Client> {
  const [ssh, check, ways] = await Promise.all([loadSsh(), hostKeyCheck(hop, config), waysToLogIn(hop)]);
  signal.throwIfAborted();
  const client = new ssh.Client();
  let timer: NodeJS.Timeout | undefined;
  let ended = false;
  const end = () => {
    ended = true;
    client.destroy();
  };
  try {
    await new Promise<void>((resolve, reject) => {
      timer = setTimeout(
        () => reject(new Error(`no answer in ${formatDuration(config.connectTimeout)}`)),
        config.connectTimeout,
      );
      signal.addEventListener("abort", () => {
        reject(signal.reason);
        end();
      });
      client.once("ready", resolve).once("close", () => reject(new Error("the connection was closed")));
      // After an agent's error the library goes on to the next way to log in.
      client.on("error", (error) => levelOf(error) !== "agent" && reject(error));
      const hostVerifier = (key: Buffer, answer: (trusted: boolean) => void) => {
        check.verify(key).then(() => !ended && answer(true), reject);
      };
      const open = (sock?: ClientChannel) => {
        if (ended) return sock?.destroy();
        return client.connect({
          host: hop.host,
          port: hop.port,
          username: hop.user,
          sock,
          authHandler: ways,
          hostVerifier,
          algorithms: { serverHostKey: check.algorithms },
          readyTimeout: 0,
          keepaliveInterval: 10 * SECOND,
        });
      };
      Promise.resolve(through && openTunnel(through, hop, config))
        .then(open)
        .catch(reject);
    });
    return client.setNoDelay(true);
  } catch (error) {
    end();
    throw explain(error, hop, through?.hop);
  } finally {
    clearTimeout(timer);
  }
}
