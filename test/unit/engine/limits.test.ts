import { expect, test } from "vitest";
import { z } from "zod";
import { defineProbe } from "../../../functions/worker/probe.ts";
import { defineFact } from "../../../shared/domain/evidence.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { need } from "../../../shared/domain/inquiry.ts";
import { unmanageDevices } from "../../../shared/domain/steps/host-network.ts";
import { powerOnVm, replaceMachine } from "../../../shared/domain/steps/machines.ts";
import { approveCertificate, reclaimDisk } from "../../../shared/domain/steps/node-health.ts";
import { HOUR, MINUTE } from "../../../shared/domain/time.ts";
import { operator } from "../../support/engine/rig.ts";
import { cordon, scenario, set } from "../../support/engine/scenario.ts";
import { flip, reboot } from "../../support/engine/switches.ts";

const restart = (node) => reboot({ node });
const thing = { apiVersion: "v1", kind: "Thing", plural: "things", name: "a", uid: "1" };
const controlPlane = { world: { controlPlane: 3 } };
const waiting = (text) => ({ status: "deferred", summary: expect.stringContaining(text) });

test("a plan restarts control-plane nodes one at a time, each once the last is seen healthy", async () => {
  const { world, run, later } = await scenario({ roll: ["n1", "n2", "n3"].map(restart) }, controlPlane);
  expect(await run("roll")).toMatchObject(waiting("n1 has not been seen healthy"));
  await later(MINUTE);
  world.node("n1").ready = false;
  await later(5 * MINUTE);
  expect(world.reboots).toEqual(["prod/n1"]);

  world.node("n1").ready = true;
  await later(MINUTE);
  expect(world.reboots).toEqual(["prod/n1", "prod/n2"]);
  expect(await later(3 * MINUTE)).toMatchObject({ status: "repaired" });
});

test("a plan's own nodes count against the budget, and a second restart of one node does not", async () => {
  const { world, run } = await scenario(
    { roll: ["n1", "n1", "n2"].map(restart) },
    { policy: { budget: { nodes: 1 } } },
  );
  expect(await run("roll")).toMatchObject(
    waiting("1 of 1 allowed nodes in prod are under repair or out of service (n1)"),
  );
  expect(world.reboots).toEqual(["prod/n1", "prod/n1"]);
});

test("a node that a plan already works on needs a place in the budget to be taken out", async () => {
  const { world, run } = await scenario(
    { a: [set("s", "n1"), restart("n1")] },
    { policy: { budget: { nodes: 1 } } },
  );
  world.node("n2").ready = false;
  expect(await run("a")).toMatchObject(waiting("out of service (n2)"));
  expect(world.writes).toEqual(["prod/s=set"]);
});

test("a node stays taken after its plan has ended, until it is seen healthy, and holds back only disruptive steps", async () => {
  const plans = { a: [restart("n1")], b: [set("s", "n2")], c: [restart("n3")] };
  const { run, later, engineApi } = await scenario(plans, {
    ...controlPlane,
    policy: { budget: { nodes: 1 } },
    fleetBudget: { nodes: 1 },
  });
  const taken = async () => (await engineApi.overview(operator)).clusters[0].takenNodes;
  await run("a");
  expect(await run("b")).toMatchObject({ status: "repaired" });
  expect(await taken()).toEqual(["n1"]);
  await later(3 * MINUTE);
  expect(await taken()).toEqual([]);
  expect(await run("c")).toMatchObject({ status: "repaired" });
});

test("any write to a taken node starts its settling anew, as does the end of a slow one", async () => {
  const { world, run, later, skip } = await scenario(
    { a: [restart("n1")], b: [set("s", "n1")], c: [restart("n2")] },
    controlPlane,
  );
  world.after = async (call) => call === "reboot" && skip(5 * MINUTE);
  await run("a");
  await later(90_000);
  await run("b");
  await later(90_000);
  expect(await run("c")).toMatchObject(waiting("n1 has not been seen healthy"));
});

test("a taken node counts in the fleet's budget, and in no other cluster's own limits", async () => {
  const world = { controlPlane: 3, clusters: ["prod", "dev"] };
  const plans = { a: [restart("n1")], b: [restart("n2")] };
  const roomy = await scenario(plans, { world, policy: { budget: { nodes: 1 } } });
  await roomy.run("a");
  expect(await roomy.run("b", "dev")).toMatchObject({ status: "repaired" });

  const tight = await scenario(plans, { world, fleetBudget: { nodes: 1 } });
  tight.world.after = async (call) => {
    if (call === "reboot") tight.world.node("n1").ready = false;
  };
  await tight.run("a");
  await tight.later(5 * MINUTE);
  expect(await tight.run("a", "dev")).toMatchObject(
    waiting("in the fleet are under repair or out of service"),
  );
});

test("a control-plane node that is already down is repaired without quorum, but not while a peer restarts", async () => {
  const { world, run, later } = await scenario({ roll: ["n1", "n2"].map(restart) }, controlPlane);
  for (const name of ["n1", "n2", "n3"]) world.node(name).ready = false;
  expect(await run("roll")).toMatchObject(waiting("n1 has not been seen healthy"));
  expect(await later(3 * MINUTE)).toMatchObject({ status: "repaired" });
});

test("the control plane's limits leave workers alone, and a lone control-plane node is never taken out", async () => {
  const plans = { worker: [restart("n4")], first: [restart("n1")], mild: [set("s", "n1")] };
  const lone = await scenario(plans, { world: { controlPlane: 1 } });
  lone.world.node("n1").ready = false;
  expect(await lone.run("worker")).toMatchObject({ status: "repaired" });
  await lone.later(3 * MINUTE);
  lone.world.node("n1").ready = true;
  expect(await lone.run("mild")).toMatchObject({ status: "repaired" });
  expect(await lone.run("first")).toMatchObject(waiting("0 of 1 control-plane nodes would be up"));

  const three = await scenario(plans, controlPlane);
  three.world.set("proof", "slow");
  await three.run("worker");
  expect(await three.run("first")).toMatchObject({ status: "verifying" });
});

test("quorum is judged on a reading from after the second diagnosis", async () => {
  const { world, run, approve, latest } = await scenario(
    { a: [restart("n1")] },
    { ...controlPlane, policy: { mode: "approve" } },
  );
  const incident = await run("a");
  world.after = async (call) => {
    if (call === "read") world.node("n3").ready = false;
  };
  await approve(incident);
  expect(await latest()).toMatchObject(waiting("quorum needs 2"));
});

test.each([
  ["hangs is waited for once", 20_000, { status: "repaired" }],
  ["fails only its list of nodes is still asked", 0, waiting("a reboot is under way")],
])("for a plan that needs no API, an API server that %s", async (_, delayMs, expected) => {
  const lock = defineFact({ name: "lock", args: z.void(), value: z.string(), describe: () => "the lock" });
  async function readLock(_, { kube }) {
    await kube.list({ plural: "events" }, z.unknown());
    skip(2 * delayMs);
    return "a reboot is under way";
  }
  const probes = [defineProbe(lock, "api", readLock)];
  const standDowns = [{ name: "the lock", check: () => need(lock()) }];
  const plans = { a: { steps: [set("s")], withoutApi: true } };
  const { world, run, skip, approve, latest } = await scenario(plans, { probes, standDowns });
  const incident = await run("a");
  const stall = () => {
    skip(delayMs);
    throw new Failure("unavailable", "It gave no answer", "Wait.");
  };
  world.after = async (call) => call === "nodes" && stall();
  await approve(incident);
  expect(await latest()).toMatchObject(expected);
});

test("a reading that took too long holds a step back, unless the step gives a node back", async () => {
  const { world, run, skip, decide, store } = await scenario({ a: [cordon("n1"), set("s", "n1")] });
  let reads = 0;
  world.after = async (call) =>
    call === "nodes" && world.node("n1").cordoned && ++reads === 2 && skip(31_000);
  const incident = await run("a");
  expect(incident).toMatchObject(waiting("too old to act on"));
  const { now } = store;
  store.now = () => now().finally(() => skip(31_000));
  expect(await decide("cancel", incident)).toMatchObject({ status: "undone" });
});

test.each([
  ["calls itself harmless", restart("n1")],
  [
    "hides what its step does",
    { ...restart("n1"), risk: "harmless", disruptive: false, node: undefined, returnsNode: true },
  ],
])("a plan that %s is held to the kind of its step", async (_, step) => {
  const { run, openWindow } = await scenario({ a: { risk: "harmless", steps: [step] } });
  openWindow();
  expect(await run("a")).toMatchObject({
    ...waiting("a window"),
    plan: { risk: "safe", steps: [{ disruptive: true, node: "n1" }] },
  });
});

test("a stored plan that calls itself harmless is held to the kinds of its steps, and keeps its hash", async () => {
  const { run, store, approve, latest } = await scenario(
    { a: [restart("n1")] },
    { world: { controlPlane: 1 }, policy: { mode: "approve" } },
  );
  const incident = await run("a");
  const plan = {
    ...incident.plan,
    risk: "harmless",
    steps: [{ action: "reboot", input: { node: "n1" }, summary: "", undoable: false }],
  };
  await store.transact((tx) => tx.saveIncident({ ...incident, plan }));
  await approve(incident);
  expect(await latest()).toMatchObject({ ...waiting("quorum"), plan: { risk: "safe", hash: plan.hash } });
});

test.each([
  reclaimDisk({ node: "n1", what: "images" }),
  replaceMachine({ machine: thing }),
  approveCertificate({ request: thing, node: "n1" }),
  unmanageDevices({ node: "n1", manager: "NetworkManager", patterns: ["cali*"] }),
  powerOnVm({ node: "n1", vm: { vcenter: "vc", id: "vm-1", uuid: "1", name: "n1" } }),
])("a plan with $action needs approval, whatever it says of itself", async (step) => {
  const { run } = await scenario({ a: { risk: "harmless", steps: [step] } });
  expect(await run("a")).toMatchObject({ status: "awaiting-approval", plan: { risk: "approve" } });
});

test("a hands-off mark stops even a harmless step", async () => {
  const { run, markHandsOff } = await scenario({ a: { risk: "harmless", steps: [set("s", "n1")] } });
  markHandsOff("n1");
  expect(await run("a")).toMatchObject({ ...waiting("hands-off"), plan: { risk: "harmless" } });
});

test.each([
  ["an object", [set("s")], {}, "Switch s"],
  ["a subject", [set("t")], { subject: "a" }, "Thing a"],
  ["a node", [set("t", "n1")], {}, "node n1"],
  ["a node that it took out before it moved on", [set("t", "n2")], {}, "node n2"],
  ["an object, for a harmless step", [set("s")], { risk: "harmless" }, "Switch s"],
])("a repair has %s to itself until it closes", async (_, steps, more, shared) => {
  const first = [restart("n2"), flip({ name: "s", from: "on", to: "first", node: "n1" })];
  const own = steps.map(({ input }) => flip({ ...input, from: input.name === "s" ? "first" : "on" }));
  const { world, run, later } = await scenario(
    { a: first, b: { steps: own, ...more } },
    { policy: { budget: { nodes: 5 } } },
  );
  world.set("proof", "slow");
  await run("a");
  expect(await run("b")).toMatchObject(waiting(`is repairing ${shared}`));
  world.set("proof", "on");
  expect(await later(MINUTE)).toMatchObject({ status: "repaired" });
});

test("a repair lets go of a node that it has left, and that it did not take out", async () => {
  const plans = {
    a: [set("s", "n1"), set("t", "n2"), set("u")],
    b: [set("v", "n1")],
    c: [set("w", "n2")],
    d: [set("x")],
  };
  const { world, run } = await scenario(plans);
  world.set("proof", "slow");
  await run("a");
  expect(await run("b")).toMatchObject({ status: "verifying" });
  expect(await run("c")).toMatchObject(waiting("node n2"));
  expect(await run("d")).toMatchObject({ status: "verifying" });
});

test("of two half-done plans that want each other's node, the earlier goes on", async () => {
  const plans = { a: [set("s", "n1"), set("t", "n3"), set("u", "n2")], b: [set("v", "n2"), set("w", "n4")] };
  const { world, run, markHandsOff, afterWrite, later, of } = await scenario(plans);
  afterWrite(() => markHandsOff("n3"));
  await run("a");
  afterWrite(() => markHandsOff("n4"));
  await run("b");
  world.node("n3").annotations = {};
  await later(MINUTE);
  expect(await of("a")).toMatchObject({ status: "repaired" });
});

test.each([
  ["an earlier plan that is half done", "a", true],
  ["a later plan that is being proved", "b", false],
])("a half-done plan waits for the node of %s", async (_, holder, halfDone) => {
  const other = holder === "a" ? "b" : "a";
  const plans = {
    [holder]: [set("s", "n1"), set("t", "n3")].slice(0, halfDone ? 2 : 1),
    [other]: [set("v", "n2"), set("w", "n4"), set("x", "n1")],
  };
  const { world, run, markHandsOff, afterWrite, later, of } = await scenario(plans);
  world.set("proof", "slow");
  for (const name of ["a", "b"]) {
    afterWrite(() => markHandsOff(name === holder ? "n3" : "n4"));
    await run(name);
  }
  world.node("n4").annotations = {};
  await later(MINUTE);
  expect(await of(other)).toMatchObject(waiting("is repairing node n1"));
});

test("a plan that has not begun waits for a later one that is half done, and holds nothing itself", async () => {
  const plans = {
    a: [set("s", "n1"), set("t", "n3")],
    b: { steps: [set("v", "n1"), set("w", "n4")], subject: "a" },
  };
  const { world, run, markHandsOff, afterWrite, later, of } = await scenario(plans);
  markHandsOff("n3");
  await run("a");
  afterWrite(() => markHandsOff("n4"));
  await run("b");
  world.node("n3").annotations = {};
  await later(MINUTE);
  expect([await of("a"), world.writes]).toMatchObject([waiting("is repairing node n1"), ["prod/v=set"]]);
});

test("a plan keeps its place in the budget for its own node, and a harmless one takes none", async () => {
  const plans = {
    a: [set("s", "n1"), set("t", "n1")],
    b: [set("v", "n2")],
    h: { risk: "harmless", steps: [set("h", "n3")] },
  };
  const { world, run, config, afterWrite, markHandsOff, later, of } = await scenario(plans, {
    policy: { budget: { repairsPerHour: 2 } },
  });
  world.set("proof", "slow");
  await run("h");
  afterWrite(() => markHandsOff("n1"));
  await run("a");
  expect(await run("b")).toMatchObject({ status: "verifying" });
  config.policy.budget = { nodes: 1, repairsPerHour: 1 };
  world.node("n1").annotations = {};
  await later(MINUTE);
  expect(await of("a")).toMatchObject({ status: "verifying" });
});

test("the fleet has an hourly rate of its own, which a cluster's rate does not share", async () => {
  const settings = {
    world: { clusters: ["prod", "dev", "edge"] },
    fleetBudget: { repairsPerHour: 2 },
    policy: { budget: { repairsPerHour: 1 } },
  };
  const { run, later } = await scenario({ a: [set("s")] }, settings);
  await run("a");
  await later(20 * MINUTE);
  expect(await run("a", "dev")).toMatchObject({ status: "repaired" });
  const third = await run("a", "edge");
  expect(third).toMatchObject(waiting("2 of 2 allowed repairs an hour have been started in the fleet"));
  expect(Math.round((Date.parse(third.wakeAt) - Date.parse(third.updatedAt)) / MINUTE)).toBe(40);
});

test("a pause of all clusters holds a plan before its cluster is read again", async () => {
  const { world, run, pause, later } = await scenario({ a: [set("s", "n1")] });
  await pause();
  await run("a");
  let calls = 0;
  world.before = async () => calls++;
  expect([await later(11 * MINUTE), calls]).toMatchObject([waiting("paused repairs everywhere"), 0]);
});

test("a step waits when the nodes cannot be read for the budgets", async () => {
  const { world, run, parts, afterWrite } = await scenario({ a: [set("s"), set("t"), set("u", "n1")] });
  parts.standDowns.length = 0;
  let reads = 0;
  afterWrite(() => {
    world.before = async (call) => {
      if (call === "nodes" && ++reads > 1) throw new Failure("denied", "It is forbidden", "Grant list.");
    };
  });
  expect(await run("a")).toMatchObject(waiting("node budgets cannot tell"));
  expect(world.writes).toHaveLength(2);
});

const fail = async ({ world, run }, name, cluster) => {
  world.set("proof", "fails", cluster);
  await run(name, cluster);
  world.set("proof", "on", cluster);
};

test("the breaker counts only the cluster's own recent failures, and stops harmless steps too", async () => {
  const plans = { a: [set("s")], b: [set("t")], h: { risk: "harmless", steps: [set("h")] } };
  const self = await scenario(plans, {
    world: { clusters: ["prod", "dev"] },
    policy: { breaker: { failures: 2 } },
  });
  await fail(self, "a");
  await self.later(2 * HOUR);
  await fail(self, "a", "dev");
  await fail(self, "a");
  expect(await self.run("b")).toMatchObject({ status: "repaired" });
  await fail(self, "a");
  expect(await self.run("h")).toMatchObject(waiting("the breaker is open"));
  expect((await self.engineApi.overview(operator)).clusters.map(({ breaker }) => !!breaker)).toEqual([
    true,
    false,
  ]);
  expect((await self.store.journal("system")).map(({ type }) => type)).toEqual(["breaker-opened"]);
  await self.resume();
  expect((await self.engineApi.overview(operator)).clusters[0].breaker).toBeNull();
});

test("the breaker counts no node of a harmless, old or nodeless repair", async () => {
  const harmless = (node) => ({ risk: "harmless", steps: [set(node, node)] });
  const plans = {
    old: [set("s", "n1")],
    stale: { risk: "approve", steps: [set("p", "n2")] },
    h: harmless("n3"),
    open: harmless("n4"),
    wide: [set("w")],
    a: [set("u"), set("t", "n5")],
    b: [set("v", "n1")],
  };
  const { world, run, later } = await scenario(plans, { policy: { breaker: { nodes: 1 } } });
  await run("old");
  await run("stale");
  await later(2 * HOUR);
  await run("h");
  await run("wide");
  world.set("proof", "slow");
  await run("open");
  expect(await run("a")).toMatchObject({ status: "verifying" });
  expect(await run("b")).toMatchObject(waiting("2 nodes needed repairs of their own"));
});

test("nodes of one name in two clusters take two places in the fleet's budget", async () => {
  const clusters = ["prod", "dev", "edge"];
  const { world, run, statuses } = await scenario(
    { a: [set("s", "n1")] },
    { world: { clusters }, fleetBudget: { nodes: 2 } },
  );
  for (const cluster of clusters) {
    world.set("proof", "slow", cluster);
    await run("a", cluster);
  }
  expect(await statuses()).toEqual(["verifying", "verifying", "deferred"]);
});

test("a stand-down is told which steps have run, and a step with no node takes none", async () => {
  const { run, parts, engineApi } = await scenario({
    a: [set("s", undefined, { disruptive: true }), set("t")],
  });
  const told = [];
  parts.standDowns.push({
    name: "listening",
    *check({ done, remaining }) {
      yield [];
      told.push([done.length, remaining.length]);
    },
  });
  await run("a");
  expect(told).toEqual([
    [0, 2],
    [1, 1],
  ]);
  expect((await engineApi.overview(operator)).clusters[0].takenNodes).toEqual([]);
});

test("the gate says why it asks: a risky plan, a diagnosis alone, or a plan that has changed", async () => {
  const steps = [set("s")];
  const { run, engineApi, settle, latest, journal, pause, approve, decide, skip } = await scenario({
    a: { risk: "approve", steps },
    b: [set("t")],
  });
  const risky = await run("a");
  expect(risky.summary).toBe("This repair needs approval even in auto mode.");
  expect(await journal(risky)).not.toContain("approval-void");
  await pause();
  await approve(risky);
  steps.push(set("u"));
  expect((await run("a")).summary).toMatch(/^The plan has changed since it was approved/);
  expect(await journal(risky)).toContain("approval-void");

  await decide("reject", risky);
  skip(1);
  await engineApi.request({ target: { kind: "cluster" }, playbook: "b", hold: true }, operator).then(settle);
  expect(await latest()).toMatchObject({
    status: "awaiting-approval",
    summary: "The plan is held for approval even in auto mode, because only a diagnosis was asked for.",
  });
});

test("a node does not count as settled because its namesake in another cluster has", async () => {
  const plans = { a: [restart("n1")], roll: ["n1", "n2"].map(restart) };
  const { world, run, later } = await scenario(plans, {
    world: { controlPlane: 3, clusters: ["prod", "dev"] },
  });
  await run("a");
  world.node("n1").ready = false;
  await later(5 * MINUTE);
  expect(await run("roll", "dev")).toMatchObject(waiting("n1 has not been seen healthy"));
});

test("a node is taken from before its write is sent, and settles from the end of a slow undo", async () => {
  const { world, run, decide, skip, engineApi } = await scenario({
    a: [set("s", "n1", { disruptive: true })],
  });
  const taken = async () => (await engineApi.overview(operator)).clusters[0].takenNodes;
  const duringWrites = [];
  world.before = async (call) => {
    if (call !== "write") return;
    duringWrites.push(await taken());
    skip(5 * MINUTE);
  };
  await decide("undo", await run("a"));
  expect([duringWrites, await taken()]).toEqual([[["n1"], ["n1"]], ["n1"]]);
});

test("a control-plane node that a finished plan left cordoned keeps its peers in service", async () => {
  const { run, later } = await scenario({ a: [cordon("n1")], b: [restart("n2")] }, controlPlane);
  await run("a");
  await later(HOUR);
  expect(await run("b")).toMatchObject(waiting("n1 has not been seen healthy"));
});
