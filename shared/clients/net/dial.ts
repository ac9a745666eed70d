import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import { Failure } from "../../domain/failure.ts";
import { SECOND } from "../../domain/time.ts";
import { hostOf, isSecure, portOf, proxyHeaders } from "./proxy.ts";

const CONNECT_TIMEOUT_MS = 10 * SECOND;
const KEEP_ALIVE_PROBE_MS = 15 * SECOND;
// Below the minute after which most load balancers forget an idle connection.
const IDLE_MS = 45 * SECOND;

/** How to reach a server, and how to know it. */
export interface Route {
  proxy?: URL;
  tls?: Pick<tls.ConnectionOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  thumbprint?: string;
}

function tunnel(url: URL, proxy: URL, signal: AbortSignal): Promise<net.Socket> {
  const authority = `${url.hostname}:${portOf(url)}`;
  return new Promise((resolve, reject) => {
    (isSecure(proxy) ? https : http)
      .request({
        host: hostOf(proxy),
        port: portOf(proxy),
        servername: net.isIP(hostOf(proxy)) ? "" : hostOf(proxy),
        method: "CONNECT",
        path: authority,
        headers: { host: authority, connection: "keep-alive", ...proxyHeaders(proxy) },
        agent: false,
        signal,
      })
      .once("connect", ({ statusCode = 0 }, socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        const reason = `the proxy ${proxy.host} answered ${statusCode} to a connection to ${authority}`;
        const remedy =
          statusCode === 407
            ? "Put the proxy's user and password in its URL."
            : `Allow ${authority} in the proxy, or add ${url.hostname} to NO_PROXY.`;
        reject(new Failure(statusCode >= 500 ? "unavailable" : "refused", reason, remedy));
      })
      .once("error", reject)
      .end();
  });
}

function checkThumbprint(socket: tls.TLSSocket, pinned: string): void {
  const digits = (text: string) => text.replaceAll(":", "").toLowerCase();
  const { fingerprint = "", fingerprint256 = "" } = socket.getPeerCertificate();
  if ([fingerprint, fingerprint256].map(digits).includes(digits(pinned))) return;
  throw new Failure(
    "refused",
    `its certificate is not the pinned one, but has the SHA-256 thumbprint ${fingerprint256}`,
    "If the certificate was replaced on purpose, confirm that thumbprint and put it in the config.",
  );
}

/** A connection that is ready for a request. Nothing is sent before the server has proved who it is. */
export async function dial(url: URL, route: Route): Promise<net.Socket> {
  const deadline = new AbortController();
  const { signal } = deadline;
  const timer = setTimeout(() => deadline.abort(), CONNECT_TIMEOUT_MS).unref();
  const host = hostOf(url);
  let socket: net.Socket | undefined;
  try {
    socket = route.proxy ? await tunnel(url, route.proxy, signal) : net.connect(portOf(url), host);
    // The caller's own deadline keeps the process alive, so one that gave up can exit at once.
    socket.unref();
    if (socket.connecting) await once(socket, "connect", { signal });
    socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_PROBE_MS);
    if (!isSecure(url)) return socket.ref();

    const secure = tls.connect({
      socket,
      host,
      ...route.tls,
      servername: route.tls?.servername ?? (net.isIP(host) ? undefined : host),
      ...(route.thumbprint && { rejectUnauthorized: false }),
    });
    socket = secure;
    await once(secure, "secureConnect", { signal });
    if (route.thumbprint) checkThumbprint(secure, route.thumbprint);
    return secure.ref();
  } catch (error) {
    socket?.destroy();
    throw signal.aborted ? Object.assign(new Error("connect timed out"), { code: "ETIMEDOUT" }) : error;
  } finally {
    clearTimeout(timer);
  }
}

/** A pool of connections to one server, for `node:http` and the libraries that are built on it. */
export function agentFor(url: URL, route: () => Route | Promise<Route>, keepAlive = true): http.Agent {
  const options = { keepAlive, maxFreeSockets: 8, timeout: IDLE_MS };
  const agent = isSecure(url) ? new https.Agent(options) : new http.Agent(options);
  const createConnection = (_options: unknown, done: (error: unknown, socket?: Duplex) => void) => {
    Promise.resolve()
      .then(route)
      .then((found) => dial(url, found))
      .then((socket) => done(null, socket), done);
  };
  return Object.assign(agent, { createConnection });
}
