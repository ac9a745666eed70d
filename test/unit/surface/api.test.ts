import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { firing, startServer } from "../../support/front-door.ts";
import { ended, openShop, startTrace, TO_WEB } from "../../support/traced-shop.ts";

describe("the API", () => {
  let server;
  let inProd;
  let inTest;
  const post = (path, body, as = "operator") => server.call("POST", `/api/v1/${path}`, { body, as });

  beforeAll(async () => {
    server = await startServer({ names: ["prod", "test"] });
    inProd = await server.breakVxlan(server.clusters[0]);
    inTest = await server.breakVxlan(server.clusters[1]);
    await server.send(["prod", "test"].map((cluster) => firing({ alertname: "Slow", cluster })));
  });
  afterAll(() => server.stop());

  test("shows an incident without the engine's own state", async () => {
    expect(inProd).toMatchObject({
      target: { cluster: "prod", kind: "cluster" },
      mergedInto: null,
      outcome: null,
      plan: { hash: expect.any(String), permanentFix: expect.any(String) },
    });
    expect(inProd.findings[0]).toMatchObject({
      playbook: "calico-vxlan",
      verdict: "fault",
      cause: "vxlan-disabled",
    });
    expect(inProd).not.toHaveProperty("scene");
    expect((await server.get("incidents")).items[0]).not.toHaveProperty("scene");
  });

  test("pages newest first, and filters", async () => {
    const first = await server.get("incidents?limit=1");
    expect(first).toMatchObject({ total: 2, items: [{ id: inTest.id }] });
    expect(await server.get(`incidents?limit=1&cursor=${first.next}`)).toMatchObject({
      items: [{ id: inProd.id }],
      next: null,
    });
    expect(
      (await server.get("incidents?status=open&cluster=prod&playbook=calico-vxlan")).items,
    ).toMatchObject([{ id: inProd.id }]);
    expect((await server.get("incidents?status=repaired,undone")).items).toEqual([]);
  });

  test("holds every documented route to its role", async () => {
    const { json } = await server.call("GET", "/openapi.json", { as: null });
    openShop(server.clusters[0]);
    const trace = await ended(server, (await startTrace(server, { ...TO_WEB, cluster: "prod" })).json.id);
    const filled = (path) => path.replace("{id}", path.includes("/traces/") ? trace.id : inProd.id);
    const guarded = Object.entries(json.paths).flatMap(([path, methods]) =>
      Object.keys(methods).flatMap((method) =>
        path.startsWith("/api/") ? [[method.toUpperCase(), filled(path)]] : [],
      ),
    );
    expect(guarded.length).toBeGreaterThan(12);
    for (const [method, path] of guarded) {
      const statusAs = async (as) => (await server.call(method, path, { as })).status;
      expect([await statusAs(null), await statusAs("sender")], path).toEqual([401, 403]);
      expect(await statusAs("viewer"), path).toBe(method === "GET" ? 200 : 403);
    }
    expect(json.paths["/api/v1/incidents/{id}/approve"].post).toMatchObject({
      description: expect.stringContaining("operator"),
      requestBody: {
        required: true,
        content: { "application/json": { schema: { required: ["planHash"] } } },
      },
    });
    expect(Object.keys(json.paths)).toContain("/webhooks/alertmanager");
  });

  test("keeps a scoped token to its clusters", async () => {
    const as = "prod-operator";
    expect(await server.get("incidents", as)).toMatchObject({ total: 1, items: [{ id: inProd.id }] });
    expect((await server.get("signals", as)).items).toMatchObject([{ cluster: "prod" }]);
    expect((await server.get("status", as)).clusters).toMatchObject([{ name: "prod" }]);
    for (const rest of ["", "/journal", "/export"])
      expect((await server.get(`incidents/${inTest.id}${rest}`, as)).status).toBe(404);
    expect((await server.get("signals?cluster=test", as)).status).toBe(403);
    expect((await post(`incidents/${inTest.id}/approve`, { planHash: inTest.plan.hash }, as)).status).toBe(
      404,
    );
    expect((await post("incidents", { target: { cluster: "test" } }, as)).status).toBe(403);
    expect((await post("pause", { cluster: "test" }, as)).status).toBe(403);
  });

  test.each([
    ["GET", "incidents?limit=none", undefined, 400, "limit must be a number"],
    ["GET", "incidents?status=broken", undefined, 400, "must be diagnosing"],
    ["GET", "signals?cursor=nonsense", undefined, 400, "cursor"],
    ["GET", "incidents/%00", undefined, 404, "no incident"],
    ["GET", "nothing", undefined, 404, "no route"],
    ["DELETE", "incidents", undefined, 405, "GET or POST"],
    ["POST", "incidents", {}, 400, "target is required"],
    ["POST", "incidents", { target: { kind: "cluster" } }, 400, "prod and test"],
    [
      "POST",
      "incidents",
      { target: { cluster: "prod", kind: "node", name: "n22" } },
      404,
      "Did you mean n2?",
    ],
    ["POST", "incidents", { target: { cluster: "prod" }, playbook: "calico-vxlam" }, 400, "calico-vxlan"],
    ["POST", "pause", { clustr: "prod" }, 400, "clustr is unknown"],
    ["POST", "pause", { for: "2" }, 400, "duration"],
    ["POST", "pause", { reason: "x".repeat(70_000) }, 413, "64 KiB"],
  ])("answers %s %s with a problem", async (method, path, body, code, cause) => {
    const { headers, json } = await server.call(method, `/api/v1/${path}`, { body });
    expect(headers.get("content-type")).toBe("application/problem+json");
    expect(json).toMatchObject({ status: code, detail: expect.stringContaining(cause) });
  });

  test("refuses a form that another site submits", async () => {
    const headers = { "sec-fetch-site": "cross-site" };
    expect((await server.call("POST", "/api/v1/pause", { headers })).status).toBe(403);
  });

  test("approves only the current plan, waits out a pause, repairs and undoes", async () => {
    const { id, plan } = inProd;
    const { network } = server.clusters[0];
    expect((await post(`incidents/${id}/approve`, { planHash: "0".repeat(64) })).status).toBe(409);
    expect((await post("pause", { cluster: "prod", for: "2h", reason: "upgrade" })).json).toMatchObject({
      by: "operator",
    });
    expect((await post(`incidents/${id}/approve`, { planHash: plan.hash })).status).toBe(200);
    expect((await server.until(id, "deferred")).summary).toContain("upgrade");
    expect(network.podTrafficFlows()).toBe(false);

    expect((await post("resume")).json.pauses).toEqual([]);
    await server.until(id, "repaired");
    expect(network.podTrafficFlows()).toBe(true);
    const { items } = await server.get(`incidents/${id}/journal`);
    expect(items.find(({ type }) => type === "approved")).toMatchObject({
      actor: "operator",
      data: { via: "api 127.0.0.1" },
    });

    expect((await post(`incidents/${id}/undo`)).status).toBe(200);
    await server.until(id, "undone");
    expect(network.podTrafficFlows()).toBe(false);
  });

  test("rejects with no body", async () => {
    expect((await post(`incidents/${inTest.id}/reject`)).json).toMatchObject({
      status: "no-action",
      outcome: "rejected",
    });
  });

  test("exports without the config's secrets", async () => {
    const labels = { alertname: "Leaky", cluster: "test", node: "n1", note: "sent prod-operator-token" };
    await server.send([firing(labels)]);
    const [{ incidentId }] = await server.placed("name=Leaky");
    expect((await server.get(`incidents/${incidentId}/export`)).signals[0].labels.note).toBe("sent REDACTED");
  });

  test("is live but not ready while the store is down, and keeps the cause to its log", async () => {
    const statusOf = async (path) => (await server.call("GET", path, { as: null })).status;
    expect(await statusOf("/readyz")).toBe(200);
    const down = ["findIncidents", "listSignals"].map((method) =>
      vi.spyOn(server.runtime.store, method).mockRejectedValue(new Error("disk I/O")),
    );
    expect([await statusOf("/healthz"), await statusOf("/readyz"), await statusOf("/metrics")]).toEqual([
      200, 503, 200,
    ]);
    expect(await server.get("signals")).toMatchObject({
      status: 500,
      detail: expect.not.stringContaining("disk"),
    });
    for (const spy of down) spy.mockRestore();
    expect(server.logged).toContainEqual(
      expect.objectContaining({ status: 500, cause: expect.stringContaining("disk I/O") }),
    );
  });

  test("counts requests by route, and logs no token", async () => {
    const { text } = await server.call("GET", "/metrics", { as: null });
    expect(text).toContain(
      'kubemend_http_requests_total{route="/api/v1/incidents/:id/approve",code="409"} 1',
    );
    expect(text).not.toContain(inProd.id);
    expect(JSON.stringify(server.logged)).not.toContain("-token");
  });
});

test("a worker serves health and metrics alone", async () => {
  const server = await startServer({ roles: ["worker"] });
  onTestFinished(server.stop);
  const statuses = ["/readyz", "/metrics", "/api/v1/incidents", "/"].map(
    async (path) => (await server.call("GET", path)).status,
  );
  expect(await Promise.all(statuses)).toEqual([200, 200, 404, 404]);
});

test("with no tokens configured, private ones are generated, kept and never logged", async () => {
  const state = mkdtempSync(join(tmpdir(), "kubemend-state-"));
  vi.stubEnv("XDG_STATE_HOME", state);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(state, { recursive: true });
  });
  const servers = await Promise.all([1, 2].map(() => startServer({ tokens: [], roles: ["api"] })));
  servers.push(await startServer({ tokens: [], roles: ["api"] }));
  const file = join(state, "kubemend/tokens/viewer");
  const token = readFileSync(file, "utf8").trim();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  for (const { call, logged, stop } of servers) {
    expect((await call("GET", "/api/v1/incidents", { as: null })).status).toBe(401);
    expect(
      (await call("GET", "/api/v1/incidents", { headers: { authorization: `Bearer ${token}` } })).status,
    ).toBe(200);
    expect(JSON.stringify(logged)).not.toContain(token);
    await stop();
  }
});
