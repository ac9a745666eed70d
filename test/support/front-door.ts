import { expect, vi } from "vitest";
import { fleetOf } from "../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../functions/demo/simulation/simulate.ts";
import { serve } from "../../functions/hosts/server.ts";
import { Config } from "../../shared/config/schema.ts";

/** Each token is its holder's name and `-token`. Those of `prod-…` are scoped to prod. */
const HOLDERS = ["sender", "viewer", "operator", "prod-sender", "prod-operator"];

export const firing = (labels, more = {}) => ({
  status: "firing",
  labels,
  startsAt: "2025-01-01T00:00:00Z",
  ...more,
});

export const HOSTILE = `<img src=x onerror=alert(1)><!channel> **bold** \u001b[2J\u001b]0;title\u0007\u009b31m\u202e\0 ${"A".repeat(10_000)}`;

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 25 });

/** The real server on a loopback port, over simulated clusters and a store in memory. */
export async function startServer({
  names = ["prod"],
  nodes = 3,
  roles = undefined,
  overrides = {},
  ...settings
} = {}) {
  const clusters = names.map((name) => simulateCluster({ name, nodes }));
  const logged = [];
  const write = (fields, message) => logged.push({ ...fields, message });
  const config = Config.parse({
    listen: "127.0.0.1:0",
    store: { url: "sqlite::memory:" },
    patrol: false,
    clusters: names.map((name) => ({ name })),
    tokens: HOLDERS.map((name) => ({
      name,
      role: name.replace("prod-", ""),
      token: `${name}-token`,
      ...(name.startsWith("prod-") && { clusters: ["prod"] }),
    })),
    ...settings,
  });
  const log = { debug: write, info: write, warn: write, error: write };
  const server = await serve(config, roles, { fleet: fleetOf(...clusters), log, ...overrides });

  async function call(method, path, { as = "operator", body = undefined, headers = {} } = {}) {
    const raw = typeof body === "string" || body instanceof Uint8Array || body instanceof ReadableStream;
    const response = await fetch(server.url + path, {
      method,
      headers: { ...(as && { authorization: `Bearer ${as}-token` }), ...headers },
      body: raw ? body : JSON.stringify(body),
      duplex: "half",
      redirect: "manual",
    });
    const text = await response.text();
    const json = /[/+]json/.test(response.headers.get("content-type")) ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, json };
  }
  const get = async (path, as = "operator") => (await call("GET", `/api/v1/${path}`, { as })).json;
  const send = (alerts, { as = "sender", ...group } = {}) =>
    call("POST", "/webhooks/alertmanager", { as, body: { alerts, ...group } });

  async function until(id, status) {
    await eventually(async () => expect((await get(`incidents/${id}`)).status).toBe(status));
    return get(`incidents/${id}`);
  }

  return {
    ...server,
    clusters,
    logged,
    call,
    get,
    send,
    until,
    /** The newest signals, once each has an incident or a reason. */
    async placed(query = "") {
      const list = async () => (await get(`signals?limit=1000&${query}`)).items;
      await eventually(async () =>
        expect((await list()).filter((one) => !one.incidentId && !one.reason)).toEqual([]),
      );
      return list();
    },
    /** Turns VXLAN off, and gives the incident once it awaits approval. */
    async breakVxlan(cluster = clusters[0]) {
      cluster.setVxlanEnabled(false);
      const { json } = await call("POST", "/api/v1/incidents", {
        body: { target: { cluster: cluster.name } },
      });
      return until(json.id, "awaiting-approval");
    },
  };
}
