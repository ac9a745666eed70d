import { readFile } from "node:fs/promises";
import type { Agent } from "node:http";
import type { Dispatcher, RequestInit } from "undici";
import { Failure, messageOf } from "../domain/failure.ts";
import { formatDuration, SECOND } from "../domain/time.ts";
import { agentFor, dial, type Route } from "./net/dial.ts";
import { isLoopback, isSecure, proxyFor } from "./net/proxy.ts";
import { connectionFailure } from "./net/trouble.ts";

export interface OutboundOptions {
  /** For messages: "Slack", "vCenter vc1". */
  service: string;
  /** Trusted in place of Node's roots and the bundle in NODE_EXTRA_CA_CERTS. */
  caFile?: string;
  /** SHA-256 or SHA-1, in hex: the one certificate to accept. */
  thumbprint?: string;
  /** For a whole call, its answer included. 15 s unless given. */
  timeoutMs?: number;
  /** 16 MiB unless given. */
  maxBytes?: number;
  /** Never sends calls to this machine through a proxy, whatever NO_PROXY says. */
  directLoopback?: boolean;
}

export type OutboundInit = Pick<RequestInit, "method" | "headers" | "body" | "redirect" | "signal">;

/** Each way out honours HTTPS_PROXY, HTTP_PROXY, NO_PROXY and the trust that was configured. */
export interface Outbound {
  /**
   * Gives any status, with the body already read. Throws `Failure` when there is no whole answer in time.
   * A redirect is given back, not followed, unless `redirect` says otherwise.
   */
  fetch(url: string | URL, init?: OutboundInit): Promise<Response>;
  /** For a library that is built on undici. */
  dispatcher(): Promise<Dispatcher>;
  /** For a library that is built on `node:http`. It connects to that URL's server and no other. */
  agent(url: string | URL): Agent;
}

const loadUndici = async () => (await import("undici")).default;

const BODILESS = [204, 205, 304];

async function readCa(file: string): Promise<Buffer> {
  try {
    return await readFile(file);
  } catch (error) {
    throw new Failure("refused", `its CA file cannot be read (${messageOf(error)})`, "Correct caFile.");
  }
}

/** Making one loads and reads nothing. Keep it, since it holds the open connections. */
export function outbound(options: OutboundOptions): Outbound {
  const { service, caFile, thumbprint, timeoutMs = 15 * SECOND, maxBytes = 16 * 2 ** 20 } = options;
  const proxyOf = (url: URL) => (options.directLoopback && isLoopback(url) ? undefined : proxyFor(url));

  async function routeTo(url: URL): Promise<Route> {
    return { proxy: proxyOf(url), thumbprint, tls: caFile ? { ca: await readCa(caFile) } : {} };
  }

  async function makeDispatcher(): Promise<Dispatcher> {
    const undici = await loadUndici();
    return new undici.Agent({
      factory(origin) {
        const url = new URL(origin);
        const proxy = proxyOf(url);
        // Most proxies allow CONNECT only to port 443, and expect to forward plain HTTP themselves.
        if (proxy && !isSecure(url)) return new undici.ProxyAgent({ uri: proxy.href, proxyTunnel: false });
        return new undici.Pool(origin, {
          connect(_target, done) {
            routeTo(url)
              .then((route) => dial(url, route))
              .then(
                (socket) => done(null, socket),
                (error) => done(error, null),
              );
          },
        });
      },
    });
  }

  let made: Promise<Dispatcher> | undefined;
  const dispatcher = () => {
    made ??= makeDispatcher();
    return made;
  };

  async function call(url: URL, init: OutboundInit): Promise<Response> {
    const [undici, pool] = await Promise.all([loadUndici(), dispatcher()]);
    const answer = await undici.fetch(url, { redirect: "manual", ...init, dispatcher: pool });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of answer.body ?? []) {
      size += chunk.length;
      if (size > maxBytes) {
        throw new Failure("refused", `its answer is over ${maxBytes} bytes`, "Check the configured URL.");
      }
      chunks.push(chunk);
    }
    const { status, statusText } = answer;
    const body = BODILESS.includes(status) ? null : Buffer.concat(chunks);
    return new Response(body, { status, statusText, headers: [...answer.headers] });
  }

  return {
    dispatcher,
    agent: (url) => agentFor(new URL(url), () => routeTo(new URL(url))),
    async fetch(address, init = {}) {
      if (!URL.canParse(String(address))) {
        throw new Failure("refused", `The address of ${service} is not a URL`, "Correct it in the config.");
      }
      const url = new URL(address);
      if (url.username || url.password) {
        const reason = `The URL of ${service} holds a user or password`;
        throw new Failure("refused", reason, "Give credentials in their own settings.");
      }
      // The path of a webhook's URL is a secret, so messages name only the host.
      const server = `${service} at ${url.host}`;
      const reach = `Check that ${service} is up, and that this host can reach it (HTTPS_PROXY, NO_PROXY).`;
      const trust = "Name its CA in caFile or NODE_EXTRA_CA_CERTS, and check the name in its URL.";
      const deadline = new AbortController();
      const timer = setTimeout(() => deadline.abort(), timeoutMs);
      const signal = init.signal ? AbortSignal.any([init.signal, deadline.signal]) : deadline.signal;
      try {
        return await call(url, { ...init, signal });
      } catch (error) {
        if (!deadline.signal.aborted) throw connectionFailure(error, server, { reach, trust });
        throw new Failure("unavailable", `${server} gave no answer in ${formatDuration(timeoutMs)}`, reach);
      } finally {
        clearTimeout(timer);
      }
    },
  };
}
