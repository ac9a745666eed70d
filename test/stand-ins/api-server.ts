// A stand-in for the Kubernetes API server's HTTP layer: each test says what it answers.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { onTestFinished } from "vitest";

export const kubeconfigFor = (cluster, user = {}, name = "test") => ({
  "current-context": name,
  clusters: [{ name, cluster }],
  users: [{ name, user }],
  contexts: [{ name, context: { cluster: name, user: name } }],
});

/** `answer` gives `{ status, headers, body }`, or nothing when it writes to the response itself or never answers. */
export async function startApiServer(answer, tls?) {
  const requests = [];
  const handle = (request, response) => {
    const url = new URL(request.url, "http://stand-in");
    const seen = {
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: request.headers,
      socket: request.socket,
    };
    requests.push(seen);
    const answered = answer(seen, response, requests.length);
    if (!answered) return;
    const { status = 200, headers, body = {} } = answered;
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  };
  const server = (tls ? https.createServer(tls, handle) : http.createServer(handle)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const { port } = server.address();
  return { server, port, requests, url: `${tls ? "https" : "http"}://127.0.0.1:${port}` };
}
