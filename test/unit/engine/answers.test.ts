import { expect, test } from "vitest";
import { alertFilter } from "../../../functions/ingest/alert-filter.ts";
import { pagerDutyRoute } from "../../../functions/notices/routes/pagerduty.ts";
import { Config } from "../../../shared/config/schema.ts";
import { fault, healthy, skipped } from "../../../shared/domain/finding.ts";
import { all, read } from "../../../shared/domain/inquiry.ts";
import { definePlaybook, forEach } from "../../../shared/domain/playbook.ts";
import { clusterTarget } from "../../../shared/domain/target.ts";
import { MINUTE } from "../../../shared/domain/time.ts";
import { rig } from "../../support/engine/rig.ts";
import { alertAbout, mainSwitch, nodeSwitch, position } from "../../support/engine/switches.ts";

/** It lists the alert Hot, looks only when that fires, and has no repair. */
const heat = (more = {}) =>
  definePlaybook({
    name: "heat",
    causes: [{ id: "hot", title: "Hot", risk: "escalate", alerts: ["Hot"], docs: "" }],
    *diagnose({ signals }) {
      const named = signals.flatMap(({ name, node }) => (name === "Hot" ? node : []));
      if (named.length === 0) return skipped("No alert calls for it");
      return yield* forEach(named, function* (name) {
        if ((yield* read(position(name))) === "on") return healthy(`${name} is cool`);
        return fault("hot", { subject: { kind: "Node", name }, summary: `${name} is hot`, detail: {} });
      });
    },
    plan: () => ({ permanentFix: "Cool it." }),
    ...more,
  });

async function setUp(playbooks = [mainSwitch, heat()], settings = {}) {
  const pages = [];
  const route = pagerDutyRoute({ name: "pager", statuses: ["escalated"] }, async () => {});
  const observers = [async (change) => (await route.select(change, async () => false)) && pages.push(change)];
  const locate = async (signals) =>
    signals.map(({ cluster, labels: { node } }) => ({
      target: node ? { cluster, kind: "node", name: node } : clusterTarget(cluster),
      opens: true,
    }));
  const locators = [{ sources: ["alertmanager"], locate }];
  const self = await rig({ ...settings, inMemory: false, parts: { playbooks, observers, locators } });
  async function fire(names, { severity = "critical", ...more } = {}) {
    const alert = (name) => ({
      ...alertAbout("n1", { name, ...more }),
      source: "alertmanager",
      labels: { node: "n1", severity },
    });
    await self.engineApi.accept([names].flat().map(alert));
    await self.settle();
  }
  /** By alert, the cause or else the outcome of its incident. */
  async function answers() {
    const answer = async ({ name, incidentId }) => {
      const { outcome, findings } = await self.store.incident(incidentId);
      return [name, outcome ?? findings[0].cause];
    };
    return Object.fromEntries(await Promise.all((await self.store.findSignals({}, 20)).map(answer)));
  }
  return { ...self, fire, answers, pages };
}

test("only an alert that was looked at ends as healthy", async () => {
  const { fire, answers } = await setUp();
  await fire(["Hot", "Odd"]);
  expect(await answers()).toEqual({ Hot: "healthy", Odd: "not-covered" });
});

test("a playbook that lists the alert and skips its check answers nothing", async () => {
  const diagnose = function* () {
    yield* read(position("n1"));
    return skipped("It has no sensor");
  };
  const { fire, latest } = await setUp([mainSwitch, heat({ diagnose })]);
  await fire("Hot");
  expect(await latest()).toMatchObject({
    outcome: "not-covered",
    summary: expect.stringContaining("no sensor"),
  });
});

test.each([
  ["is found by the same diagnosis", [["Hot", "Odd"]]],
  ["already has an incident", [["Odd"], ["Hot"]]],
])("an unrelated fault that %s is not the alert's answer", async (_, batches) => {
  const { fire, answers, world } = await setUp();
  world.set("main", "off");
  for (const names of batches) await fire(names);
  expect(await answers()).toEqual({ Hot: "healthy", Odd: "off" });
});

test.each([[{ raises: ["Hot"] }], [{ explains: ["heat"] }]])(
  "a fault with %o takes the alert",
  async (more) => {
    const { fire, answers, world } = await setUp([{ ...mainSwitch, ...more }, heat()]);
    world.set("main", "off");
    if (more.explains) world.set("n1", "off");
    await fire("Hot");
    expect(await answers()).toEqual({ Hot: "off" });
  },
);

test("a warning's explanation pages only once a critical alert joins it, and is cleared when that ends", async () => {
  const { fire, incidents, world, pages } = await setUp();
  world.set("n1", "off");
  await fire("Hot", { severity: "warning" });
  expect([await incidents(), pages]).toMatchObject([[{ status: "escalated", standing: true }], []]);
  await fire("Hot", { episode: 2 });
  expect(pages).toHaveLength(1);

  world.set("n1", "on");
  await fire("Hot", { episode: 2, status: "resolved" });
  expect(await incidents()).toMatchObject([{ standing: false }]);
});

test("a fault that a warning told of first pages once the patrol finds it", async () => {
  const { causes, plan } = heat();
  const listing = { ...mainSwitch, plan, causes: [{ ...causes[0], id: "off" }] };
  const { fire, world, pages, engine, pass } = await setUp([listing], { patrol: { every: "5m" } });
  world.set("main", "off");
  await fire("Hot", { severity: "warning" });
  expect(pages).toEqual([]);
  await engine.sweep();
  await pass(11 * 60_000);
  expect(pages).toHaveLength(1);
});

test("alerts of one name about different mounts each get their own answer", async () => {
  const byMount = heat({
    itemIn: ({ labels }) => labels.mountpoint,
    *diagnose({ signals }) {
      return yield* all(
        signals.map(function* ({ labels: { mountpoint: item } }) {
          if ((yield* read(position(item))) === "on") return healthy(`${item} is cool`, { item });
          return fault("hot", { subject: { kind: "Node", name: "n1" }, summary: item, item, detail: {} });
        }),
      );
    },
  });
  const { engineApi, settle, store, world } = await setUp([byMount]);
  for (const name of ["n1", "n2"]) world.set(name, "off");
  const about = (mountpoint) => ({
    ...alertAbout("n1", { name: "Hot", episode: mountpoint }),
    source: "alertmanager",
    labels: { node: "n1", mountpoint },
  });
  for (const mounts of [["n1", "n3"], ["n2"], ["main"]]) {
    await engineApi.accept(mounts.map(about));
    await settle();
  }
  const incidents = await store.findIncidents({});
  expect(
    incidents.map(({ alert, outcome, standing }) => `${alert.item} ${standing ? "stands" : outcome}`).sort(),
  ).toEqual(["main healthy", "n1 stands", "n2 stands", "n3 healthy"]);
});

test("among many alerts at once, one that fires for two nodes is answered for both", async () => {
  const { engineApi, settle, store } = await setUp();
  const alert = (name, node) => ({ ...alertAbout(node, { name }), source: "alertmanager" });
  const others = Array.from({ length: 25 }, (_, index) => alert(`Other${index}`, "n1"));
  await engineApi.accept([alert("Hot", "n1"), alert("Hot", "n2"), ...others]);
  await settle();
  const hot = (await store.findIncidents({})).filter(({ alert }) => alert.name === "Hot");
  expect(hot.map(({ outcome }) => outcome)).toEqual(["healthy", "healthy"]);
});

test("a fault on a peer is not the answer to an alert that was ruled out on its own node", async () => {
  const { fire, answers, world } = await setUp([{ ...nodeSwitch, raises: ["Hot"] }, heat()]);
  world.set("n2", "off");
  await fire("Hot");
  expect(await answers()).toEqual({ Hot: "healthy" });
});

test("a graver fault behind a warning pages", async () => {
  const { fire, world, pages } = await setUp([{ ...mainSwitch, plan: heat().plan }, heat()]);
  world.set("main", "off");
  await fire("Odd", { severity: "warning" });
  expect(pages).toHaveLength(1);
});

test("the config's filter gives its reason", () => {
  const alerts = { only: [{ team: "platform|" }], ignore: [{ alertname: "NodeCPU.*", node: "batch-.*" }] };
  const why = alertFilter(Config.parse({ alerts }).alerts);
  expect(why({ alertname: "NodeCPUHighUsage", node: "batch-1" })).toMatch(/NodeCPU.*alerts\.ignore/);
  expect(why({ alertname: "NodeCPUHighUsage", node: "no-batch-1" })).toBeUndefined();
  expect(why({ team: "shop" })).toMatch(/alerts\.only/);
  expect(() => Config.parse({ alerts: { ignore: [{ job: "(" }] } })).toThrow(/regular expression/);
});

test.each(["n1", "192.0.2.7"])(
  "a fault on %s that a symptom led to is seen gone by a patrol",
  async (host) => {
    let [symptom, broken] = [true, true];
    const member = definePlaybook({
      name: "member",
      *diagnose({ unresolved }) {
        yield* all([]);
        if (!symptom && !unresolved?.member?.includes(host)) return skipped("Nothing points to it");
        if (!broken) return healthy("All members are up");
        const subject = { kind: host === "n1" ? "Node" : "Host", name: host };
        return fault("member-down", { subject, about: [host], summary: "A member is down", detail: {} });
      },
      plan: () => ({ permanentFix: "Start it." }),
    });
    const self = await rig({ patrol: { every: "5m" }, parts: { playbooks: [member] } });
    await self.engine.sweep();
    await self.settle();
    symptom = false;
    await self.pass(6 * MINUTE);
    expect(await self.incidents()).toMatchObject([{ status: "escalated", waiting: true }]);
    broken = false;
    await self.pass(6 * MINUTE);
    expect(await self.incidents()).toMatchObject([{ waiting: false, clearedAt: expect.any(String) }]);
  },
);
