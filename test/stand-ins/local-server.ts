import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

export interface Call {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body: string;
}
export type Reply = [status: number, body: string, headers?: Record<string, string>];

/** The HTTP side of a vendor's stand-in, on loopback. While `outage` is set, it answers that status to all. */
export async function localServer(answer: (call: Call) => Reply) {
  const state = { outage: undefined as number | undefined, calls: [] as Call[] };
  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const call = {
      method,
      headers,
      url: new URL(request.url, `http://${headers.host}`),
      body: await text(request),
    };
    state.calls.push(call);
    const [status, body, replyHeaders] = state.outage ? [state.outage, "Service Unavailable"] : answer(call);
    response.writeHead(status, replyHeaders).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${server.address().port}`;
  return Object.assign(state, {
    host,
    url: `http://${host}`,
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  });
}
