// A STAND-IN for Slack on loopback, written from Slack's documentation: the Web API methods that kubemend
// calls, response URLs, signed commands and presses, and Socket Mode. No test here talks to Slack itself.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text as bodyOf } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { buttonsOf, violationIn } from "./slack-limits.ts";

const BOT_TOKEN = "xoxb-stand-in-bot-token";
const APP_TOKEN = "xapp-stand-in-app-token";
const SIGNING_SECRET = "stand-in-signing-secret";
export const CHANNEL = "C0123";

/** Slack gives rates and allows "short bursts", whose size it does not state. */
const RATES = {
  "chat.postMessage": { perSecond: 1, burst: 6 },
  "chat.update": { perSecond: 50 / 60, burst: 20 },
  "apps.connections.open": { perSecond: 1 / 60, burst: 5 },
};

export async function startSlack({ channels = [CHANNEL] } = {}) {
  const messages = [];
  const calls = [];
  /** Everything that broke a limit. A test expects this to stay empty. */
  const violations = [];
  const responses = new Map();
  const buckets = new Map();
  const acknowledgements = new Map();
  const troubles = [];
  let outage = false;
  let threadError: string | undefined;

  /** The seconds to wait, or 0 if the call may go ahead. */
  function throttle(method, channel) {
    const { perSecond, burst } = RATES[method] ?? { perSecond: 100, burst: 100 };
    const key = method === "chat.postMessage" ? `${method} ${channel}` : method;
    const last = buckets.get(key) ?? { tokens: burst, at: Date.now() };
    const tokens = Math.min(burst, last.tokens + ((Date.now() - last.at) / 1000) * perSecond);
    buckets.set(key, { tokens: tokens >= 1 ? tokens - 1 : tokens, at: Date.now() });
    return tokens >= 1 ? 0 : Math.ceil((1 - tokens) / perSecond);
  }

  function refuse(content) {
    const violation = violationIn(content);
    if (violation) violations.push(violation);
    return violation && { error: violation.code };
  }

  const METHODS = {
    "auth.test": () => ({ user: "kubemend", team: "Stand-in" }),
    "apps.connections.open": () => ({ url: `${url.replace("http", "ws")}/link` }),
    "chat.postMessage"({ channel, thread_ts, reply_broadcast, text, blocks }) {
      if (!channels.includes(channel)) return { error: "channel_not_found" };
      if (thread_ts && threadError) return { error: threadError };
      const ts = `1700000000.${String(calls.length).padStart(6, "0")}`;
      const refusal = refuse({ text, blocks });
      if (!refusal)
        messages.push({ channel, ts, thread_ts, broadcast: reply_broadcast === "true", text, blocks });
      return refusal ?? { channel, ts };
    },
    "chat.update"({ channel, ts, text, blocks }) {
      const index = messages.findIndex((message) => message.channel === channel && message.ts === ts);
      if (index < 0) return { error: "message_not_found" };
      const refusal = refuse({ text, blocks });
      if (!refusal) messages[index] = { ...messages[index], text, blocks };
      return refusal ?? { channel, ts };
    },
  };

  function webApi(method, request, body) {
    const form = Object.fromEntries(new URLSearchParams(body));
    calls.push({ method, at: Date.now() });
    if (outage) return { status: 503, body: "upstream connect error" };
    const trouble = troubles.shift() ?? {};
    const retryAfter = trouble.retryAfter ?? throttle(method, form.channel);
    if (retryAfter)
      return { status: 429, headers: { "retry-after": String(retryAfter) }, body: { ok: false } };
    const token = method.startsWith("apps.") ? APP_TOKEN : BOT_TOKEN;
    const error = request.headers.authorization === `Bearer ${token}` ? trouble.error : "invalid_auth";
    const handle = METHODS[method] ?? (() => ({ error: "unknown_method" }));
    const result = error ? { error } : handle({ ...form, blocks: form.blocks && JSON.parse(form.blocks) });
    return { status: 200, body: { ok: !result.error, ...result } };
  }

  function responseUrl(id, body) {
    const earlier = responses.get(id);
    if (!earlier || earlier.length >= 5) return { status: 404, body: "used_url" };
    const reply = JSON.parse(body);
    if (refuse(reply)) return { status: 400, body: "invalid_blocks" };
    earlier.push(reply);
    return { status: 200, body: "ok" };
  }

  const server = createServer(async (request, response) => {
    const [, area, name] = request.url.split("/");
    const sent = await bodyOf(request);
    const { status, headers, body } = area === "api" ? webApi(name, request, sent) : responseUrl(name, sent);
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  const sockets = new WebSocketServer({ server, path: "/link" });
  let connections = 0;
  sockets.on("connection", (socket) => {
    connections += 1;
    socket.on("message", (data) => {
      const { envelope_id, payload } = JSON.parse(String(data));
      acknowledgements.get(envelope_id)?.(payload);
    });
    socket.send(JSON.stringify({ type: "hello", num_connections: sockets.clients.size }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  /** A command or press. `later` gathers what the app sends to its response URL. */
  function request(kind, fields) {
    const [id, later] = [randomUUID(), []];
    responses.set(id, later);
    return { kind, id, later, payload: { ...fields, response_url: `${url}/respond/${id}`, trigger_id: id } };
  }

  return {
    url,
    calls,
    violations,
    httpConfig: {
      apiUrl: `${url}/api/`,
      botToken: BOT_TOKEN,
      channel: CHANNEL,
      signingSecret: SIGNING_SECRET,
    },
    socketConfig: { apiUrl: `${url}/api/`, botToken: BOT_TOKEN, channel: CHANNEL, appToken: APP_TOKEN },

    /** The messages of a channel as they stand now, without their threads. */
    posts: (channel = CHANNEL) =>
      messages.filter((message) => message.channel === channel && !message.thread_ts),
    thread: ({ ts }) => messages.filter((message) => message.thread_ts === ts),
    deleteMessage: ({ ts }) =>
      messages.splice(
        messages.findIndex((message) => message.ts === ts),
        1,
      ),
    setOutage(isDown) {
      outage = isDown;
    },
    /** Every reply in a thread then gets this code. */
    closeThreads(code) {
      threadError = code;
    },
    /** The next call gets a 429 with `retryAfter` seconds, or `error` as its code. */
    troubleNextCall: (trouble) => troubles.push(trouble),

    command: (text, user) =>
      request("commands", {
        command: "/kubemend",
        text,
        user_id: user,
        channel_id: CHANNEL,
        team_id: "T0123",
      }),
    press(message, label, user) {
      const button = buttonsOf(message).find(({ text }) => text.text === label);
      if (!button) throw new Error(`The message has no ${label} button`);
      const { action_id, value } = button;
      return request("interactions", {
        type: "block_actions",
        user: { id: user },
        team: null,
        channel: { id: message.channel ?? CHANNEL },
        message,
        actions: [{ type: "button", action_id, value, action_ts: String(Date.now() / 1000) }],
      });
    },

    /** The path and the `fetch` options with which Slack delivers a request over HTTP. */
    signed({ kind, payload }, { secret = SIGNING_SECRET, at = Date.now() } = {}) {
      const body = String(
        new URLSearchParams(kind === "commands" ? payload : { payload: JSON.stringify(payload) }),
      );
      const timestamp = String(Math.floor(at / 1000));
      const headers = {
        "content-type": "application/x-www-form-urlencoded",
        "x-slack-request-timestamp": timestamp,
        "x-slack-signature": `v0=${createHmac("sha256", secret).update(`v0:${timestamp}:${body}`).digest("hex")}`,
      };
      return [`/webhooks/slack/${kind}`, { method: "POST", headers, body }];
    },

    /** Delivers a request over Socket Mode, and gives the payload of its acknowledgement. */
    overSocket({ kind, id, payload }) {
      const [socket] = sockets.clients;
      if (!socket) throw new Error("The app has no socket open");
      const isCommand = kind === "commands";
      const type = isCommand ? "slash_commands" : "interactive";
      socket.send(JSON.stringify({ type, envelope_id: id, accepts_response_payload: isCommand, payload }));
      return new Promise((resolve) => acknowledgements.set(id, resolve));
    },
    sockets: () => ({ open: sockets.clients.size, ever: connections }),
    /** With a reason, as Slack asks for a new connection; without one, as a network drops it. */
    dropSockets(reason) {
      for (const socket of sockets.clients) {
        if (reason) socket.send(JSON.stringify({ type: "disconnect", reason }));
        else socket.terminate();
      }
    },

    async stop() {
      for (const socket of sockets.clients) socket.terminate();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
