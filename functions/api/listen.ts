import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type RequestListener, type Server } from "node:http";
import { isIPv6 } from "node:net";
import { finished } from "node:stream/promises";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { whyUnreadable } from "../../shared/config/error.ts";
import type { Config } from "../../shared/config/schema.ts";
import { splitListen } from "../../shared/config/server.ts";
import { Failure, messageOf, Refusal } from "../../shared/domain/failure.ts";
import { MINUTE, SECOND } from "../../shared/domain/time.ts";
import type { Log } from "../../shared/log.ts";

const LIMITS = {
  headersTimeout: 15 * SECOND,
  // A stalled upload holds its share of the bytes in flight until then.
  requestTimeout: 30 * SECOND,
  connectionsCheckingInterval: 5 * SECOND,
  // Longer than a load balancer's, so that it is never the server that closes first.
  keepAliveTimeout: 75 * SECOND,
};
const DRAIN_MS = 10 * SECOND;

async function readCertificate(tls: NonNullable<Config["tls"]>) {
  const read = (key: keyof typeof tls) =>
    readFile(tls[key]).catch((error: unknown) => {
      throw new Refusal("invalid", `Cannot read tls.${key} ${tls[key]}: ${whyUnreadable(error)}.`);
    });
  return { cert: await read("certFile"), key: await read("keyFile") };
}

async function createTlsServer(tls: NonNullable<Config["tls"]>, handle: RequestListener, log: Log) {
  const https = await import("node:https");
  const server = https.createServer(LIMITS, handle);
  const load = async () => {
    const certificate = await readCertificate(tls);
    try {
      server.setSecureContext(certificate);
    } catch (error) {
      const what = "tls.certFile and tls.keyFile are not a PEM certificate and its key";
      throw new Refusal("invalid", `${what}: ${messageOf(error)}.`);
    }
  };
  await load();
  const keepOld = (error: unknown) => log.warn({ reason: messageOf(error) }, "Kept the old TLS certificate");
  const renewal = setInterval(() => load().catch(keepOld), MINUTE).unref();
  return server.once("close", () => clearInterval(renewal));
}

/** Closing a socket that is still being written to resets it, and the sender never reads why it was refused. */
async function letUploadEnd(incoming: IncomingMessage): Promise<void> {
  await finished(incoming.resume(), { signal: AbortSignal.timeout(2 * SECOND) }).catch(() => {});
}

async function bind(server: Server, listen: string): Promise<string> {
  const { host, port } = splitListen(listen) ?? {};
  await once(server.listen({ host, port }), "listening").catch((error: unknown) => {
    const taken = error instanceof Error && "code" in error && error.code === "EADDRINUSE";
    const reason = `Cannot listen on ${listen}: ${taken ? "the address is already in use" : messageOf(error)}`;
    throw new Failure(
      "refused",
      reason,
      "Set `listen` in the config to a free port on one of this host's addresses.",
    );
  });
  const bound = server.address();
  const name = host === undefined || host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
  return `${isIPv6(name) ? `[${name}]` : name}:${typeof bound === "object" ? bound?.port : port}`;
}

export async function listen(
  app: Hono,
  config: Pick<Config, "listen" | "tls">,
  log: Log,
): Promise<{ url: string; close(): Promise<void> }> {
  const handle = getRequestListener(
    async (request, env) => {
      const response = await app.fetch(request, env);
      const { incoming, outgoing } = env;
      if (!incoming.complete && "shouldKeepAlive" in outgoing && !outgoing.shouldKeepAlive) {
        await letUploadEnd(outgoing.req);
      }
      if (!server.listening) outgoing.setHeader("connection", "close");
      return response;
    },
    // Node then drops the rest of a refused body itself, and keeps the connection.
    { autoCleanupIncoming: false },
  );
  const server: Server = config.tls
    ? await createTlsServer(config.tls, handle, log)
    : createServer(LIMITS, handle);
  const url = `${config.tls ? "https" : "http"}://${await bind(server, config.listen)}`;
  server.on("error", (error) =>
    log.error({ reason: error.message }, "The listener failed to accept a connection"),
  );

  return {
    url,
    async close() {
      const cutOff = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(cutOff);
    },
  };
}
