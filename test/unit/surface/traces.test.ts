import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { assemble } from "../../../functions/hosts/assemble.ts";
import { traceJob } from "../../../functions/worker/traces/job.ts";
import { SYSTEM_CHAIN } from "../../../shared/domain/journal.ts";
import { HOUR, MINUTE } from "../../../shared/domain/time.ts";
import { silentLog } from "../../../shared/log.ts";
import { backUp } from "../../../shared/store/setup/copy.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { startSlack } from "../../stand-ins/slack.ts";
import { visibleText } from "../../stand-ins/slack-limits.ts";
import { startServer } from "../../support/front-door.ts";
import { ended, openShop, startTrace, TO_SERVER, TO_WEB } from "../../support/traced-shop.ts";

const folder = mkdtempSync(join(tmpdir(), "kubemend-traces-"));
afterAll(() => rmSync(folder, { recursive: true }));

async function shopServer(options) {
  const server = await startServer(options);
  onTestFinished(server.stop);
  server.clusters.forEach(openShop);
  return server;
}

async function storeWithClock(url = "sqlite::memory:") {
  const clock = { aheadMs: 0 };
  const store = await openStore(url, { clock: () => Date.now() + clock.aheadMs });
  onTestFinished(() => store.close());
  return { store, clock };
}

const traced = async (server, body, as) => ended(server, (await startTrace(server, body, as)).json.id);

test("the API queues a trace without touching the cluster, a worker runs it, and the journal says who asked", async () => {
  const { store } = await storeWithClock();
  const api = await shopServer({ roles: ["api"], overrides: { store } });
  const asked = [];
  api.clusters[0].kube.before.push((request) => void asked.push(request));
  const { status, headers, json } = await startTrace(api, TO_WEB);
  expect([status, headers.get("location"), json.status]).toEqual([
    202,
    `/api/v1/traces/${json.id}`,
    "queued",
  ]);
  expect((await api.call("GET", `/api/v1/traces/${json.id}/export`)).status).toBe(409);

  await shopServer({ roles: ["worker"], overrides: { store } });
  expect(await ended(api, json.id)).toMatchObject({
    status: "done",
    result: "dropped",
    by: "operator",
    trace: { drop: { rule: "Service shop/web: selector: app=sever" } },
  });
  expect([asked, api.clusters[0].probePods.started]).toEqual([[], []]);
  expect(await store.journal(SYSTEM_CHAIN)).toMatchObject([
    { type: "trace-requested", actor: "operator", data: { request: TO_WEB, via: "api 127.0.0.1" } },
    { type: "trace-ended", data: { trace: json.id, result: "dropped" } },
  ]);
  expect((await store.audit.verify()).ok).toBe(true);
  expect(Object.keys((await api.call("GET", "/openapi.json")).json.paths)).toContain(
    "/api/v1/traces/{id}/export",
  );
});

test("bad input is refused at once, and an unknown or outside end before any pod starts", async () => {
  const server = await shopServer();
  for (const [body, detail] of [
    [{ ...TO_WEB, to: "web; true:80" }, "Cannot read"],
    [{ ...TO_WEB, from: "service/shop/web" }, "A trace starts from"],
    [{ ...TO_WEB, size: 3 }, "from 68 to 65535"],
    [{ ...TO_WEB, protocol: "sctp" }, "protocol"],
    [{ ...TO_WEB, clustr: "prod" }, "clustr is unknown"],
    [{ ...TO_WEB, cluster: "prd" }, "The clusters are: prod"],
    [{ to: "node/n1" }, "from"],
  ]) {
    const { status, json } = await startTrace(server, body);
    expect([status, json.detail]).toEqual([400, expect.stringContaining(detail)]);
  }
  expect((await server.get("traces")).total).toBe(0);

  for (const [change, summary] of [
    [{ from: "pod/shop/clint" }, "The nearest are shop/client"],
    [{ to: "203.0.113.7:443" }, "allowedTargets"],
  ])
    expect(await traced(server, { ...TO_WEB, ...change })).toMatchObject({
      status: "refused",
      summary: expect.stringContaining(summary),
      trace: null,
    });
  expect(server.clusters[0].probePods.started).toEqual([]);

  server.clusters[0].config.allowedTargets.push("203.0.113.0/24");
  expect(await traced(server, { ...TO_WEB, to: "203.0.113.7:443" })).toMatchObject({ status: "done" });
});

test("only an operator starts a trace, and a token for one cluster is told nothing of another's", async () => {
  const server = await shopServer({ names: ["prod", "staging"] });
  const statusOf = async (...args) => (await startTrace(server, ...args)).status;
  for (const as of ["viewer", "sender"]) expect(await statusOf({ ...TO_WEB, cluster: "prod" }, as)).toBe(403);
  const form = {
    as: "viewer",
    body: `${new URLSearchParams({ ...TO_WEB, cluster: "prod" })}`,
    headers: { "sec-fetch-site": "same-origin" },
  };
  expect((await server.call("POST", "/traces", form)).json.detail).toContain("needs the role operator");
  for (const cluster of ["staging", "none"])
    expect((await startTrace(server, { ...TO_WEB, cluster }, "prod-operator")).json.detail).toBe(
      "You may act only on prod.",
    );

  const other = await traced(server, { ...TO_WEB, cluster: "staging" });
  const own = await traced(server, TO_WEB, "prod-operator");
  const as = { as: "prod-operator" };
  for (const path of [
    `/api/v1/traces/${other.id}`,
    `/api/v1/traces/${other.id}/export`,
    `/traces/${other.id}`,
    `/traces/${other.id}/export.json`,
  ])
    expect([path, (await server.call("GET", path, as)).status]).toEqual([path, 404]);
  for (const path of ["/api/v1/traces", "/traces", `/traces/${own.id}`]) {
    const { text } = await server.call("GET", path, as);
    expect(text).toContain(own.id);
    expect(text).not.toContain("staging");
  }
  const first = await server.get("traces?limit=1", "viewer");
  expect(first).toMatchObject({ total: 2, items: [{ id: own.id }] });
  expect(await server.get(`traces?cursor=${first.next}`)).toMatchObject({
    items: [{ id: other.id }],
    next: null,
  });
});

test("the limits hold across API processes, and a trace that waited too long sends nothing", async () => {
  const { store, clock } = await storeWithClock();
  const options = { roles: ["api"], traces: { perMinute: 12 }, overrides: { store } };
  const servers = [await shopServer(options), await shopServer(options)];
  async function accepted(count, as) {
    const tries = Array.from({ length: count }, (_, index) => startTrace(servers[index % 2], TO_SERVER, as));
    const answers = await Promise.all(tries);
    const refusals = answers.filter(({ status }) => status === 429).map(({ json }) => json.detail);
    return [answers.filter(({ status }) => status === 202).length, refusals[0]];
  }
  expect(await accepted(16)).toEqual([12, expect.stringContaining("12 traces a minute")]);
  expect(await accepted(10, "prod-operator")).toEqual([8, expect.stringContaining("wait for a worker")]);

  clock.aheadMs = 6 * MINUTE;
  const worker = await shopServer({ roles: ["worker"], overrides: { store } });
  const [newest] = (await servers[0].get("traces")).items;
  expect(await ended(servers[0], newest.id)).toMatchObject({
    status: "failed",
    summary: expect.stringContaining("5 minutes"),
  });
  expect(worker.clusters[0].probePods.started).toEqual([]);
  expect(await accepted(1)).toEqual([1, undefined]);
});

test.each([
  [1, "done"],
  [2, "failed"],
])(
  "after %i workers have died in a trace, it ends as %s and no probe pod is left",
  async (deaths, status) => {
    const { store, clock } = await storeWithClock();
    const options = { roles: ["api"], worker: { lease: "1m" } };
    const server = await shopServer({ ...options, overrides: { store } });
    const [cluster] = server.clusters;
    const { json } = await startTrace(server, TO_SERVER);

    // A dead worker is one whose command never returns, and whose leases run out.
    const stuck = new Set();
    const frozen = Object.create(cluster);
    frozen.openSession = (wanted) => {
      const session = cluster.openSession(wanted);
      const hang = async (place, command) => {
        await session
          .shell(place)
          .run(command)
          .catch(() => {});
        stuck.add(wanted.id);
        return new Promise(() => {});
      };
      return { ...session, shell: (place) => ({ run: (command) => hang(place, command) }) };
    };
    for (let death = 1; death <= deaths; death++) {
      const { engine } = await assemble(server.runtime.config, {
        store,
        fleet: fleetOf(frozen),
        log: silentLog,
      });
      void engine.run(traceJob("prod"));
      await expect.poll(() => stuck.size).toBe(death);
      clock.aheadMs += 1.5 * MINUTE;
    }
    expect(cluster.probePods.running.size).toBeGreaterThan(0);

    await shopServer({ roles: ["worker"], overrides: { store, fleet: fleetOf(cluster) } });
    expect(await ended(server, json.id)).toMatchObject({ status });
    await expect.poll(() => [...cluster.probePods.running]).toEqual([]);
  },
);

test("a backup carries a trace, and retention removes it by age and by number", async () => {
  const [url, file] = [`sqlite:${join(folder, "live.db")}`, join(folder, "copy.db")];
  const { store, clock } = await storeWithClock(url);
  const server = await shopServer({
    traces: { perMinute: 200 },
    store: { retention: { maxAge: "2h" } },
    overrides: { store },
  });
  const { id } = await traced(server, TO_WEB);
  await backUp(url, file);
  const copy = await shopServer({ roles: ["api"], store: { url: `sqlite:${file}` } });
  const exported = await server.get(`traces/${id}/export`);
  expect([exported.result, await copy.get(`traces/${id}/export`)]).toEqual(["dropped", exported]);

  const rowsOf = (name) => store.records.list({ name, schema: { parse: (value) => value } });
  const kept = async () =>
    (await Promise.all(["trace", "trace-result", "trace-export"].map(rowsOf))).map(({ length }) => length);
  clock.aheadMs = 2 * MINUTE;
  for (let count = 0; count < 100; count++) await traced(server, TO_WEB);
  expect([await kept(), (await server.get(`traces/${id}`)).status]).toEqual([[100, 100, 100], 404]);
  clock.aheadMs = 3 * HOUR;
  await store.prune(server.runtime.config.store.retention);
  clock.aheadMs = 0;
  expect(await kept()).toEqual([0, 0, 0]);
});

test("the CLI uses a server only when told to, and its JSON replays offline", async () => {
  const server = await shopServer();
  const kubemend = (line, token = "operator-token") =>
    new Promise((resolve) => {
      const env = { HOME: folder, KUBEMEND_URL: server.url, KUBEMEND_TOKEN: token };
      execFile(process.execPath, ["dist/kubemend.js", ...line.split(" ")], { env }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, output: stdout + stderr }),
      );
    });
  const says = (code, text) => ({ code, output: expect.stringContaining(text) });
  const flow = `trace ${TO_WEB.from} ${TO_WEB.to}`;
  expect(await kubemend(flow)).toMatchObject(says(3, "kubeconfig"));
  expect(await kubemend(`${flow} --server --api-only`)).toMatchObject(says(2, "cannot be used with"));
  expect(await kubemend(`${flow} --url ${server.url}`)).toMatchObject(says(2, "needs --server"));
  expect(await kubemend(`${flow} --server`, "viewer-token")).toMatchObject(
    says(3, "needs the role operator"),
  );
  expect((await server.get("traces")).total).toBe(0);

  const live = await kubemend(`${flow} --server --json`);
  writeFileSync(join(folder, "trace.json"), live.stdout);
  const replayed = await kubemend(`replay ${join(folder, "trace.json")} --json`);
  expect([live.code, replayed.code, JSON.parse(replayed.stdout)]).toEqual([1, 1, JSON.parse(live.stdout)]);
  const [{ id }] = (await server.get("traces")).items;
  expect(await kubemend("traces", "viewer-token")).toMatchObject(says(0, id));
  expect(await kubemend(`traces ${id}`, "viewer-token")).toMatchObject(says(1, "selector: app=sever"));
  expect(await kubemend("trace pod/shop/clint node/n2 --server")).toMatchObject(says(2, "shop/client"));
});

test("with a stand-in Slack, an operator's trace is answered when it ends", async () => {
  const slack = await startSlack({ channels: ["C0123"] });
  onTestFinished(slack.stop);
  const operators = ["U0ALL", { user: "U0STAGING", clusters: ["staging"] }];
  const server = await shopServer({
    names: ["prod", "staging"],
    chat: { slack: { ...slack.httpConfig, operators } },
  });
  async function type(text, user, expected) {
    const request = slack.command(text, user);
    const [path, init] = slack.signed(request);
    const first = await (await fetch(server.url + path, init)).json();
    const told = () => [first, ...request.later].map(visibleText).join("\n");
    await expect.poll(told, { interval: 20 }).toContain(expected);
    return told();
  }
  const flow = `trace ${TO_WEB.from} ${TO_WEB.to} --ipv4 --cluster prod`;
  await type(flow, "U0OTHER", "not an operator");
  await type(flow, "U0STAGING", "only on staging");
  expect(await type(flow, "U0ALL", "selector: app=sever")).toContain("Dropped");
  const { items } = await server.get("traces");
  expect(items).toMatchObject([{ by: "U0ALL", request: { ...TO_WEB, family: 4 } }]);
  expect(JSON.stringify([items, await server.get(`traces/${items[0].id}`)])).not.toContain("replyTo");

  const short = items[0].id.slice(-8);
  await type("traces", "U0ALL", short);
  await type(`traces ${short}`, "U0ALL", "matches no pod");
  await type("trace pod/shop/clint node/n2 --cluster prod", "U0ALL", "The nearest are shop/client");
  for (const [line, problem] of [
    ["trace node/n1", "Name both ends"],
    ["trace node/n1 node/n2 --protocol sctp", "tcp, udp or icmp"],
    ["trace node/n1 node/n2 --ipv4 --ipv6", "not both"],
    ["trace node/n1 node/n2 --size big --cluster prod", "from 68 to 65535"],
  ])
    await type(line, "U0ALL", problem);
});
