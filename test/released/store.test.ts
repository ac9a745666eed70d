import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test, vi } from "vitest";
import { fleetOf } from "../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../functions/demo/simulation/simulate.ts";
import { startServer } from "../support/front-door.ts";
import { dataFile, kubemend, recorded, temporaryFolder } from "./support.ts";

const world = recorded("clusters.json");

/** By the name of its cluster, each incident as the release exported it just before it stopped. */
const exported = recorded("exports.json.br");

function restoreStore(edit = ""): string {
  const folder = temporaryFolder();
  const database = new Sqlite(join(folder, "kubemend.db"));
  database.exec(readFileSync(dataFile("store.sql"), "utf8") + edit).close();
  writeFileSync(join(folder, "config.yaml"), `store: { url: "sqlite:${folder}/kubemend.db" }`);
  return folder;
}

/** Today's simulation, with the UIDs that the store refers to and the objects that the release wrote. */
function restoreCluster([name, { cni, uids, objects }]) {
  const cluster = simulateCluster({ name, cni });
  for (const [plural, byName] of Object.entries(uids)) {
    for (const [id, uid] of Object.entries(byName)) cluster.objects.edit(plural, id, { metadata: { uid } });
  }
  for (const object of objects) cluster.objects.put(object);
  return cluster;
}

/** Serves the released store. The clock starts at `now` and runs, so that nothing has expired or been pruned. */
async function upgrade({ now = Date.parse(world.stoppedAt) + 60_000, roles = undefined } = {}) {
  vi.useFakeTimers({ now, toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const folder = restoreStore();
  const clusters = Object.entries(world.clusters).map(restoreCluster);
  const byName = Object.fromEntries(clusters.map((cluster) => [cluster.name, cluster]));
  byName.mitigated.network.filter = { guards: ["n2"], holdsMs: 100 };
  const server = await startServer({
    names: Object.keys(byName),
    roles,
    store: { url: `sqlite:${folder}/kubemend.db` },
    policy: { playbooks: { "calico-ipip": { idle: "300ms" } } },
    overrides: { fleet: fleetOf(...clusters) },
  });
  onTestFinished(server.stop);
  const env = { KUBEMEND_URL: server.url, KUBEMEND_TOKEN: "operator-token" };
  return { ...server, ...byName, folder, run: (line) => kubemend(folder, line, env) };
}

const felixOf = ({ objects }) => objects.find("felixconfigurations", "default").spec;
const keepaliveOf = ({ objects }) => objects.find("daemonsets", "kube-system/kubemend-ipip-keepalive");

test("audit verify passes straight from the store, and fails once an entry is edited", async () => {
  const line = `audit verify --config config.yaml --head ${world.head.hash} --json`;
  const { code, stdout, stderr } = await kubemend(restoreStore(), line);
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, entries: world.head.position, head: world.head });

  const edited = restoreStore("update journal set actor = 'another' where type = 'approved';");
  expect((await kubemend(edited, line)).code).toBe(1);
});

test("the store opens whole: every incident, signal, journal entry and fact, the pause and the workaround", async () => {
  const server = await upgrade({ roles: ["api"] });
  const bundles = Object.values(exported);
  expect((await server.get("incidents")).total).toBe(bundles.length);
  for (const bundle of bundles) {
    const { id } = bundle.incident;
    expect(await server.get(`incidents/${id}/export`)).toMatchObject(bundle);
    // Notices that were sent link to this page.
    expect((await server.call("GET", `/incidents/${id}`)).status).toBe(200);
  }
  expect(await server.get("status")).toMatchObject({
    pauses: world.pauses,
    workarounds: [{ id: exported.mitigated.incident.id }],
  });
});

test("the waiting plan is approved by its old hash and repairs, and the journal goes on from its old head", async () => {
  const { waiting, run, until, get } = await upgrade();
  const { id, plan } = exported.waiting.incident;
  expect(waiting.network.podTrafficFlows()).toBe(false);

  expect(await run(`approve ${id} --plan ${plan.hash}`)).toMatchObject({ code: 0 });
  expect(await until(id, "repaired")).toMatchObject({ approval: { planHash: plan.hash } });
  expect(felixOf(waiting).vxlanEnabled).toBe(true);
  expect(waiting.network.podTrafficFlows()).toBe(true);
  expect(await get(`audit/verify?head=${world.head.hash}`)).toMatchObject({ ok: true });
});

test("the plan that was approved during a pause runs after resume, on its old approval", async () => {
  const { paused, run, until } = await upgrade();
  const { id, approval } = exported.paused.incident;
  expect(paused.network.podTrafficFlows()).toBe(false);

  expect(await run("resume --cluster paused")).toMatchObject({ code: 0 });
  expect(await until(id, "repaired")).toMatchObject({ approval });
  expect(paused.network.podTrafficFlows()).toBe(true);
});

test("the repair is undone, which removes the field that it added", async () => {
  const { repaired, run, until } = await upgrade();
  const { id } = exported.repaired.incident;
  expect(felixOf(repaired)).toEqual({ ipipEnabled: false, vxlanEnabled: true });

  expect(await run(`undo ${id}`)).toMatchObject({ code: 0 });
  await until(id, "undone");
  expect(felixOf(repaired)).toEqual({ ipipEnabled: false });
});

test.each([
  ["is retired if the filter has gone", false, "repaired", "repaired"],
  ["is put back if the filter is still there", true, "undone", "mitigated"],
])("at its review time the workaround %s", async (_, filtered, reviewEnds, incidentEnds) => {
  const { id, wakeAt } = exported.mitigated.incident;
  const { mitigated, call, get, until } = await upgrade({ now: Date.parse(wakeAt) });
  if (!filtered) mitigated.network.filter = undefined;
  const review = async () => (await get("incidents")).items.find(({ reviewOf }) => reviewOf === id);
  await expect.poll(review).toMatchObject({ status: "awaiting-approval" });
  expect(keepaliveOf(mitigated)).toBeDefined();

  const { id: reviewId, plan } = await review();
  await call("POST", `/api/v1/incidents/${reviewId}/approve`, { body: { planHash: plan.hash } });
  await until(reviewId, reviewEnds);
  await until(id, incidentEnds);
  expect(mitigated.kube.writes).toContain("delete daemonsets/kubemend-ipip-keepalive");
  expect(keepaliveOf(mitigated) !== undefined).toBe(filtered);
  expect(mitigated.network.podTrafficFlows()).toBe(true);
});

test("the workaround's incident is exported by today's executable, and replays to its plan", async () => {
  const { run, folder } = await upgrade();
  const { id, plan } = exported.mitigated.incident;
  writeFileSync(join(folder, "incident.json"), (await run(`incidents export ${id}`)).stdout);
  expect(JSON.parse((await run("replay incident.json --json")).stdout).plan.hash).toBe(plan.hash);
});
