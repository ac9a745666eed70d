import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { hostNetworkActions } from "../../../functions/actions/host-network.ts";
import { nodeHealthActions } from "../../../functions/actions/node-health.ts";
import { setFieldAction } from "../../../functions/actions/set-field.ts";
import { planView } from "../../../functions/views/plan.ts";
import { raisePlan } from "../../../functions/worker/action.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { oneWay } from "../../../shared/domain/plan.ts";
import { setFilesAside } from "../../../shared/domain/steps/host-network.ts";
import { reclaimDisk } from "../../../shared/domain/steps/node-health.ts";
import { setField } from "../../../shared/domain/steps/objects.ts";
import { DAY, HOUR, MINUTE } from "../../../shared/domain/time.ts";
import { operator } from "../../support/engine/rig.ts";
import { sandboxedHost } from "../../support/engine/sandboxed-host.ts";
import { cordon, drain, job, scenario, set, uncordon } from "../../support/engine/scenario.ts";
import { flip, reboot } from "../../support/engine/switches.ts";

const is = (status, text = "") => ({ status, summary: expect.stringMatching(text) });
const evacuate = [cordon("n1"), drain("n1"), uncordon("n1")];
const denied = () => new Failure("denied", "It is forbidden", "Grant it.");

async function blockedDrain(policy = {}) {
  const self = await scenario({ a: evacuate }, { policy });
  self.world.budgetBlocks = true;
  const incident = await self.run("a");
  if (policy.mode === "approve") await self.approve(incident);
  expect(await self.latest()).toMatchObject(is("deferred", "PodDisruptionBudget"));
  return { ...self, incident };
}

test.each(["reject", "cancel", "undo"])(
  "%s of a blocked drain gives the node back, whatever else holds",
  async (verb) => {
    const { world, incident, decide, leftovers, pause, openWindow, markHandsOff } = await blockedDrain();
    expect(await leftovers()).toEqual(["cordon: The cordon on n1"]);
    openWindow();
    markHandsOff("n1");
    await pause();
    expect(await decide(verb, incident, { reason: "not now" })).toMatchObject({
      ...is("undone", /oncall.*not now/),
      undoable: false,
    });
    expect([world.writes, await leftovers()]).toEqual([["cordon n1", "uncordon n1"], []]);
  },
);

test("an approval that expires half-way is asked for again, and a rejection then gives the node back", async () => {
  const { world, incident, later, decide } = await blockedDrain({ mode: "approve", approvalExpiry: "5m" });
  expect(await later(6 * MINUTE)).toMatchObject(is("awaiting-approval", "expired"));
  expect(await decide("reject", incident)).toMatchObject({ status: "undone" });
  expect(world.node("n1").cordoned).toBe(false);
});

test.each([
  ["stays blocked", {}, () => {}, "PodDisruptionBudget"],
  ["is paused", {}, ({ pause }) => pause(), "paused"],
  ["waits for a new approval", { mode: "approve", approvalExpiry: "5m" }, () => {}, "expired"],
])(
  "a drain that %s is undone at its deadline, and pages without counting as a failure",
  async (_, policy, happen, why) => {
    const self = await blockedDrain({ ...policy, breaker: { failures: 1 } });
    await happen(self);
    await self.later(59 * MINUTE);
    expect(self.world.node("n1").cordoned).toBe(true);
    expect(await self.later(MINUTE + 1)).toMatchObject(is("escalated", `ran out of time.*${why}`));
    expect(self.world.node("n1").cordoned).toBe(false);
    expect((await self.engineApi.overview(operator)).clusters[0].breaker).toBeNull();
  },
);

test.each([
  ["the mode becomes observe", ({ config }) => (config.policy.mode = "observe"), "the mode is observe"],
  [
    "its playbook is turned off",
    ({ config }) => (config.policy.playbooks = { a: { enabled: false } }),
    "turned off",
  ],
  ["its playbook is removed", ({ parts }) => parts.playbooks.pop(), "no longer loaded"],
])("a half-done plan is undone and escalated when %s", async (_, happen, why) => {
  const self = await blockedDrain({ breaker: { failures: 1 } });
  happen(self);
  expect(await self.later(MINUTE)).toMatchObject(is("escalated", why));
  expect(self.world.node("n1").cordoned).toBe(false);
  expect((await self.engineApi.overview(operator)).clusters[0].breaker).toBeNull();
});

test("a half-done plan that an earlier version stored is found, listed and given its full time", async () => {
  const { world, store, engine, later, latest, settle, leftovers } = await blockedDrain({
    mode: "approve",
    approvalExpiry: "5m",
  });
  const { deadline: _, ...stored } = await later(6 * MINUTE);
  const repair = { ...stored.repair, startedAt: stored.repair.startedAt - 30 * DAY, mustEndBy: undefined };
  await store.transact((tx) => tx.saveIncident({ ...stored, repair, wakeAt: null }));
  await store.records.delete({ name: "leftover" }, `prod/${stored.id}/0`);
  await engine.sweep().then(settle);
  expect([await leftovers(), (await latest()).deadline]).toEqual([
    ["cordon: The cordon on n1"],
    expect.any(String),
  ]);
  await later(HOUR);
  expect(world.node("n1").cordoned).toBe(false);
});

test("a pause lets the step that gives the node back run", async () => {
  const { world, run, afterWrite, engineApi } = await scenario({
    a: [cordon("n1"), set("s", "n1"), uncordon("n1")],
  });
  afterWrite(() => engineApi.pause({}, operator));
  expect([await run("a"), world.node("n1").cordoned]).toMatchObject([{ status: "repaired" }, false]);
});

async function runningJob() {
  const self = await scenario({ a: [cordon("n1"), job("n1", 7200), uncordon("n1")] });
  return { ...self, incident: await self.run("a") };
}

test.each(["reject", "cancel", "undo"])(
  "%s stops a running Job, and gives the node back once its pod has gone",
  async (verb) => {
    const { world, incident, decide, later, leftovers } = await runningJob();
    expect(await decide(verb, incident)).toMatchObject(is("deferred", "must stop first"));
    expect(world.writes).toEqual(["cordon n1", "create Job", "delete Job"]);
    world.job = undefined;
    expect(await later(MINUTE)).toMatchObject(is("undone", "no longer running"));
    expect([world.writes.at(-1), await leftovers()]).toEqual(["uncordon n1", []]);
  },
);

test.each([
  ["may not be deleted", "delete Job", "forbidden"],
  ["does not stop in time", "nothing", "After 15m it was still waiting"],
])("a Job that %s keeps its node cordoned, and both are listed for a person", async (_, refused, why) => {
  const { world, incident, decide, later, leftovers } = await runningJob();
  world.admit = async (what) => what === refused && Promise.reject(denied());
  await decide("cancel", incident);
  expect(await later(16 * MINUTE)).toMatchObject(
    is("escalated", `${why}.*Still in the cluster: The cordon on n1; Job ops/kubemend-`),
  );
  expect([world.node("n1").cordoned, (await leftovers()).length]).toEqual([true, 2]);
});

test("without the right to delete a Job, cancel waits for its end and then gives the node back", async () => {
  const { world, incident, decide, later } = await runningJob();
  world.admit = async (what) => what === "delete Job" && Promise.reject(denied());
  expect(await decide("cancel", incident)).toMatchObject(is("deferred", "must end by itself.*Grant it"));
  world.job.status = { conditions: [{ type: "Complete", status: "True" }] };
  expect([(await later(MINUTE)).status, world.node("n1").cordoned]).toEqual(["undone", false]);
});

test("a Job's own time limit is added to the deadline, and what a plan leaves is listed until it has gone", async () => {
  const { world, run, pass, later, leftovers } = await scenario({ a: [cordon("n1"), job("n1", 7200)] });
  await run("a");
  await pass(2 * HOUR, HOUR);
  world.job.status = { conditions: [{ type: "Complete", status: "True" }] };
  expect(await later(MINUTE)).toMatchObject({ status: "repaired" });
  expect(await leftovers()).toEqual([
    "cordon: The cordon on n1",
    expect.stringMatching(/^job: Job ops\/kubemend-\w+ on n1/),
  ]);
  world.node("n1").cordoned = false;
  await later(6 * MINUTE);
  expect(await leftovers()).toHaveLength(1);
});

test("a Job that gets no pod fails with its event", async () => {
  const { world, later } = await runningJob();
  world.job.status = {};
  world.events = [{ message: "Error creating: a policy denied the pod" }];
  await later(MINUTE);
  world.job = undefined;
  expect(await later(MINUTE)).toMatchObject(
    is("escalated", "has no pod. Error creating: a policy denied the pod"),
  );
  expect(world.node("n1").cordoned).toBe(false);
});

test.each(["evict", "create Job", "create Pod"])(
  "a dry run finds that %s would be refused, before the cordon",
  async (refused) => {
    const plans = { a: [cordon("n1"), drain("n1"), job("n1")] };
    const admit = async (what) =>
      what === refused && Promise.reject(new Failure("refused", "A policy denies it", "Ask."));
    const { world, run } = await scenario(plans);
    world.admit = admit;
    expect([await run("a"), world.writes]).toMatchObject([
      is("escalated", "dry run.*policy denies it.*Nothing was changed"),
      [],
    ]);

    const without = await scenario(plans, { policy: { playbooks: { a: { dryRun: false } } } });
    without.world.admit = admit;
    await without.run("a");
    expect(without.world.writes).toContain("cordon n1");
  },
);

test("cancel closes a plan that has not written, refuses a closed one, and may be repeated", async () => {
  const { run, decide, approve } = await scenario(
    { a: [set("s")], b: [set("t")] },
    { policy: { mode: "approve" } },
  );
  const incident = await run("a");
  await decide("cancel", incident);
  expect(await decide("cancel", incident)).toMatchObject({
    ...is("no-action", "Cancelled by oncall"),
    outcome: "rejected",
  });
  const other = await run("b");
  await approve(other);
  await expect(decide("cancel", other)).rejects.toThrow("is repaired, so there is nothing to cancel");
});

test("a cancel that comes during a write takes that write back, and lets no other begin", async () => {
  const { world, run, afterWrite, engineApi, latest, journal } = await scenario({ a: [set("s"), set("t")] });
  afterWrite(async () => engineApi.cancel((await latest()).id, {}, operator));
  const incident = await run("a");
  expect([incident, world.writes]).toMatchObject([
    is("undone", "The earlier state is back"),
    ["prod/s=set", "prod/s=on"],
  ]);
  expect((await journal(incident)).slice(-6)).toEqual([
    "step-intent",
    "cancelled",
    "step-done",
    "undo-intent",
    "undo-done",
    "closed",
  ]);
});

test("a step that fails half-way is taken back, and its files are listed while they are aside", async () => {
  const files = ["a", "b"].map((name) => ({ name, sha256: createHash("sha256").update(name).digest("hex") }));
  const host = sandboxedHost({ "/etc/cni/a": "a", "/etc/cni/b": "b", "bin/refuse-b": "" });
  const real = hostNetworkActions.find(({ name }) => name === "set-files-aside");
  const onHost = (verb) => (input, context) =>
    real[verb](input, { ...context, nodes: { shell: () => host } });
  const actions = [{ ...real, observe: onHost("observe"), apply: onHost("apply"), undo: onHost("undo") }];
  const aside = (some) => [setFilesAside({ node: "n1", folder: "/etc/cni", files: some })];
  const { run, leftovers, later } = await scenario(
    { a: aside(files), b: aside(files.slice(0, 1)) },
    { actions },
  );
  expect(await run("a")).toMatchObject(is("escalated", "failed.*The earlier state is back"));
  expect(host.contents()).toEqual({ "/etc/cni/a": "a", "/etc/cni/b": "b" });
  await run("b");
  expect(await leftovers()).toEqual(["files: a in /var/lib/kubemend/aside/etc/cni on n1"]);
  host.write("/var/lib/kubemend/aside/etc/cni/a", "");
  await later(HOUR);
  expect(await leftovers()).toHaveLength(1);
  await later(DAY);
  expect(await leftovers()).toEqual([]);
});

test("a write that was refused and left no trace is reported as such", async () => {
  const { world, run } = await scenario({ a: [set("s")] });
  world.before = async (call) => call === "write" && Promise.reject(denied());
  expect(await run("a")).toMatchObject({ ...is("escalated", "Nothing was changed"), undoable: false });
});

test("a plan that has written nothing is diagnosed again after a wait, though it had begun", async () => {
  const { world, run, engineApi, later, resume, latest } = await scenario({ a: [reboot({ node: "n1" })] });
  world.before = async (call) => {
    if (call !== "reboot") return;
    world.before = async () => {};
    await engineApi.pause({}, operator);
    throw new Failure("conflict", "It has moved", "");
  };
  await run("a");
  world.set("fault-a", "mended");
  await later(3 * DAY);
  await resume();
  expect([await latest(), world.reboots]).toMatchObject([{ status: "no-action", outcome: "healthy" }, []]);
});

test.each([
  ["goes on if its fault is still there", "on", "repaired", ["prod/n1"]],
  ["gives the node back if its fault has gone", "mended", "escalated", []],
])("a plan that has waited long between two steps %s", async (_, fault, status, reboots) => {
  const { world, run, engineApi, later, resume, latest } = await scenario({
    a: [cordon("n1"), reboot({ node: "n1" }), uncordon("n1")],
  });
  world.admit = async (_what, dryRun) => dryRun || world.writes.length > 0 || engineApi.pause({}, operator);
  await run("a");
  world.set("fault-a", fault);
  await later(11 * MINUTE);
  await resume();
  expect([(await latest()).status, world.reboots, world.node("n1").cordoned]).toEqual([
    status,
    reboots,
    false,
  ]);
});

test.each([
  ["ten minutes", "mended", 11 * MINUTE, false, "set", "no longer shows.*Still in the cluster: Turn s set"],
  ["its deadline", "mended", HOUR + 1, true, "set", "ran out of time.*Still in the cluster: Turn s set"],
  ["its deadline", "on", HOUR + 1, true, "on", "ran out of time.*All that can be undone has been"],
])(
  "a plan that is held up for %s, with its fault %s, keeps only a change that may have cured it",
  async (_, fault, waitMs, budgetBlocks, value, summary) => {
    const { world, run, later, decide } = await scenario({ a: [set("s"), ...evacuate] });
    world.budgetBlocks = true;
    const incident = await run("a");
    world.set("fault-a", fault);
    world.budgetBlocks = budgetBlocks;
    expect(await later(waitMs)).toMatchObject(is("escalated", summary));
    expect([world.get("s"), world.node("n1").cordoned]).toEqual([value, false]);
    if (value === "on") return;
    expect([(await decide("undo", incident)).status, world.get("s")]).toEqual(["undone", "on"]);
  },
);

test("a conflict after the deadline does not leave the node cordoned", async () => {
  const { world, incident, engineApi, later } = await blockedDrain();
  await engineApi.cancel(incident.id, {}, operator);
  world.admit = async () => {
    world.admit = async () => {};
    throw new Failure("conflict", "The Node has changed", "");
  };
  expect([(await later(16 * MINUTE)).status, world.node("n1").cordoned]).toEqual(["undone", false]);
});

test("cancel closes a plan that found all its steps done, and is being proved", async () => {
  const { world, run, decide } = await scenario({ a: [set("s")] });
  world.set("s", "set");
  world.set("proof", "slow");
  const incident = await run("a");
  expect(incident.status).toBe("verifying");
  expect([await decide("cancel", incident), world.writes]).toMatchObject([is("no-action", "Cancelled"), []]);
});

test("what nobody can take back is named in the summary, and is not listed for ever", async () => {
  const real = nodeHealthActions.find(({ name }) => name === reclaimDisk.action);
  const { world, run, leftovers } = await scenario(
    { a: [reclaimDisk({ node: "n1", what: "images" })] },
    {
      actions: [{ ...real, apply: async () => ({ cleared: "images" }) }],
      policy: { playbooks: { a: { autoApprove: true } } },
    },
  );
  world.set("proof", "fails");
  expect(await run("a")).toMatchObject(is("escalated", "This cannot be undone: Remove the images"));
  expect(await leftovers()).toEqual([]);
});

const hard = set("s", "n1", { disruptive: true });

test.each([
  ["quorum", ({ world }) => (world.node("n2").ready = false), "quorum"],
  [
    "the node budget",
    ({ world }) => ["n4", "n5"].map((name) => (world.node(name).ready = false)),
    "allowed nodes",
  ],
  ["a window", ({ openWindow }) => openWindow(), "window"],
  ["a pause", ({ pause }) => pause(), "paused"],
  ["the breaker", ({ world, run }) => world.set("proof", "fails") ?? run("other"), "breaker"],
  [
    "another repair on its node",
    ({ world, run }) => world.set("proof", "slow") ?? run("other"),
    "is repairing node n1",
  ],
])("an undo that takes a node out waits for %s, even at a person's request", async (_, arrange, why) => {
  const self = await scenario(
    { a: [hard], other: [set("t", "n1")] },
    { world: { controlPlane: 3 }, policy: { breaker: { failures: 1 } } },
  );
  const incident = await self.run("a");
  await arrange(self);
  expect(await self.decide("undo", incident)).toMatchObject(is("deferred", why));
  expect(self.world.get("s")).toBe("set");
});

test("an undo that stays held up escalates with what remains, and can be asked for again", async () => {
  const { world, run, decide, later, leftovers, engineApi } = await scenario(
    { a: [hard] },
    { world: { controlPlane: 3 } },
  );
  const incident = await run("a");
  world.node("n2").ready = false;
  await decide("undo", incident);
  expect(await later(16 * MINUTE)).toMatchObject({
    ...is("escalated", "quorum.*Still in the cluster: Turn s set"),
    undoable: true,
  });
  expect(await leftovers()).toEqual(["change: Turn s set"]);
  world.node("n2").ready = true;
  expect(await decide("undo", incident)).toMatchObject(is("undone", "The earlier state is back"));
  expect((await engineApi.overview(operator)).clusters[0]).toMatchObject({
    takenNodes: ["n1"],
    leftovers: [],
  });
});

test.each([
  ["a pause", ({ engineApi }) => engineApi.pause({}, operator), "undone"],
  ["a window", ({ openWindow }) => openWindow(), "undone"],
  ["a hands-off mark", ({ markHandsOff }) => markHandsOff("n1"), "deferred"],
])("%s stops kubemend's own undo, and a person's only if it is a mark", async (_, hold, byPerson) => {
  const self = await scenario({ a: [set("s", "n1")] });
  self.world.set("proof", "fails");
  self.afterWrite(() => hold(self));
  const incident = await self.run("a");
  expect([incident.status, self.world.get("s")]).toEqual(["deferred", "set"]);
  expect((await self.decide("undo", incident)).status).toBe(byPerson);
});

test("when a step cannot be undone, the earlier ones stay, and the node is still given back", async () => {
  const { world, run, decide } = await scenario({
    a: [cordon("n1"), set("s", "n1"), set("t", "n1"), drain("n1")],
  });
  world.budgetBlocks = true;
  const incident = await run("a");
  world.set("t", "edited");
  expect(await decide("cancel", incident)).toMatchObject(
    is("escalated", "Someone has turned t edited. Still in the cluster: Turn s set; Turn t set"),
  );
  expect([world.get("s"), world.get("t"), world.node("n1").cordoned]).toEqual(["set", "edited", false]);
});

test.each([
  ["is tried again after an outage", "unavailable", is("undone", "The earlier state is back")],
  ["that is refused escalates", "denied", is("escalated", "It failed.*Still in the cluster")],
])("an undo %s", async (_, kind, ending) => {
  for (const failing of ["read", "write"]) {
    const { world, run, decide, later } = await scenario({ a: [set("s")] });
    const incident = await run("a");
    world.before = async (call) => call === failing && Promise.reject(new Failure(kind, "It failed", ""));
    await decide("undo", incident);
    world.before = async () => {};
    expect(await later(MINUTE)).toMatchObject(ending);
  }
});

test("an undo writes nothing where someone has put the old value back", async () => {
  const { world, run, decide } = await scenario({ a: [set("s")] });
  const incident = await run("a");
  world.set("s", "on");
  expect([await decide("undo", incident), world.writes]).toMatchObject([
    is("undone", "The earlier state is back"),
    ["prod/s=set"],
  ]);
});

test("a one-way change is shown as such, is never undone, and makes a cancelled plan escalate", async () => {
  const { world, run, decide } = await scenario({
    a: [set("s"), oneWay(set("t"))],
    b: [cordon("n1"), oneWay(set("u")), drain("n1")],
  });
  const whole = await run("a");
  expect(planView(whole.plan).cautions).toContain("This is one-way: Turn t set.");
  expect(await decide("undo", whole)).toMatchObject(is("undone", "This cannot be undone: Turn t set"));
  world.budgetBlocks = true;
  expect(await decide("cancel", await run("b"))).toMatchObject(
    is("escalated", "This cannot be undone: Turn u set"),
  );
  expect(["s", "t", "u"].map((name) => world.get(name))).toEqual(["on", "set", "set"]);
});

test("growing a volume is one-way, also in a plan that was stored as one that can be undone", () => {
  const object = {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    plural: "persistentvolumeclaims",
    name: "data",
    uid: "1",
  };
  const step = setField({
    object,
    path: ["spec", "resources", "requests", "storage"],
    from: "1Gi",
    to: "2Gi",
  });
  expect(step.undoable).toBe(false);
  const stored = { steps: [{ ...step, undo: undefined, undoable: true }], risk: "safe", cautions: [] };
  expect(planView(raisePlan(stored, [setFieldAction])).cautions).toEqual(["It cannot be undone."]);
});

const back = (name, node) => flip({ name, from: "set", to: "on", node });
const workaround = {
  steps: [set("s", "n1"), set("t", "n2")],
  retire: [back("s", "n1"), back("t", "n2")],
  ends: "mitigated",
  reviewAfterMs: DAY,
};

test.each([
  ["a pause", ({ engineApi }) => engineApi.pause({}, operator)],
  ["a window", ({ openWindow }) => openWindow()],
  ["a hands-off mark", ({ markHandsOff }) => ["n1", "n2"].map(markHandsOff)],
  ["a change to approve mode", ({ config }) => (config.policy.mode = "approve")],
  ["a change to observe mode", ({ config }) => (config.policy.mode = "observe")],
  ["a long absence", ({ skip }) => skip(HOUR)],
])("%s between the steps that remove a workaround puts it back", async (_, interrupt) => {
  const self = await scenario({ a: workaround });
  await self.run("a");
  expect(await self.leftovers()).toEqual(["workaround: Turn s set", "workaround: Turn t set"]);
  self.afterWrite(() => interrupt(self));
  await self.later(DAY + MINUTE);
  expect([await self.statuses(), self.world.get("s"), self.world.get("t")]).toEqual([
    ["mitigated", "undone"],
    "set",
    "set",
  ]);
});

test("a review that has found a step already so, and written nothing, may wait for approval", async () => {
  const { world, config, run, later, statuses } = await scenario({ a: workaround });
  await run("a");
  world.set("s", "on");
  world.after = async (call, _cluster, name) => {
    if (call === "read" && name === "s") config.policy.mode = "approve";
  };
  await later(DAY + MINUTE);
  expect([await statuses(), world.get("t")]).toEqual([["mitigated", "awaiting-approval"], "set"]);
});

test("a shutdown between the steps that remove a workaround puts it back", async () => {
  const { world, run, later, afterWrite, engine, statuses } = await scenario({ a: workaround });
  await run("a");
  afterWrite(
    () =>
      (world.before = async (call) =>
        call === "write" && Promise.reject(new Failure("unavailable", "No answer", ""))),
  );
  await later(DAY + MINUTE);
  world.before = async () => {};
  await engine.startWorker().then(engine.stop);
  expect([await statuses(), world.get("s")]).toEqual([["mitigated", "undone"], "set"]);
});

test("a review that cannot put its workaround back escalates, and one that retires it clears the list", async () => {
  const oneWayOut = await scenario({ a: { ...workaround, retire: workaround.retire.map(oneWay) } });
  await oneWayOut.run("a");
  oneWayOut.world.set("proof", "fails");
  expect(await oneWayOut.later(DAY + MINUTE)).toMatchObject(is("escalated", "This cannot be undone"));

  const { run, later, leftovers } = await scenario({ a: workaround });
  await run("a");
  expect([(await later(DAY + MINUTE)).status, await leftovers()]).toEqual(["repaired", []]);
});

test("a cordon that cannot be lifted is listed for a person", async () => {
  const { world, incident, decide } = await blockedDrain();
  world.admit = () => Promise.reject(denied());
  expect(await decide("cancel", incident)).toMatchObject(
    is("escalated", "Still in the cluster: The cordon on n1"),
  );
});

test("a node is given back even when the cluster's nodes cannot be listed", async () => {
  const { parts, incident, decide } = await blockedDrain();
  parts.probes.length = 0;
  expect(await decide("cancel", incident)).toMatchObject({ status: "undone" });
});

test("a person's undo stops no Job that has ended, and is no failure to the breaker", async () => {
  const { world, run, later, decide, journal, engineApi } = await scenario(
    { a: [cordon("n1"), job("n1")] },
    { policy: { breaker: { failures: 1 } } },
  );
  await run("a");
  world.job.status = { conditions: [{ type: "Complete", status: "True" }] };
  expect(await journal(await decide("undo", await later(MINUTE)))).not.toContain("step-stopped");
  expect((await engineApi.overview(operator)).clusters[0].breaker).toBeNull();
});

test.each([
  ["runs again within the hourly rate", "auto", { status: "repaired" }],
  ["is only observed once the mode says so", "observe", { status: "no-action", outcome: "observed" }],
])("a plan whose first write met a conflict %s", async (_, mode, ending) => {
  const { world, run, later, config } = await scenario(
    { a: [set("s")] },
    { policy: { budget: { repairsPerHour: 1 } } },
  );
  world.before = async (call) =>
    call === "write" && Promise.reject(new Failure("conflict", "It has moved", ""));
  await run("a");
  world.before = async () => {};
  config.policy.mode = mode;
  expect(await later(MINUTE)).toMatchObject(ending);
});

test("a workaround's reviews do not count as a fault that keeps coming back", async () => {
  const { world, run, later, statuses } = await scenario(
    { a: { ...workaround, reviewAfterMs: HOUR } },
    { policy: { recurrence: { repairs: 1 } } },
  );
  await run("a");
  world.set("proof", "fails");
  await later(HOUR + MINUTE);
  await later(HOUR + MINUTE);
  expect(await statuses()).toEqual(["mitigated", "undone", "undone"]);
});

test("a cancelled drain is named as begun, since evicted pods do not come back", async () => {
  const { incident, decide } = await blockedDrain();
  expect((await decide("cancel", incident)).summary).toMatch(
    /cannot be undone: Evict the pods on n1 \(begun, and not seen to finish\)\.$/,
  );
});

test("a running Job that someone deletes is not created again, and its node is given back", async () => {
  const { world, later } = await runningJob();
  world.job = undefined;
  expect(await later(MINUTE)).toMatchObject(is("escalated", "Someone has deleted Job ops/kubemend-"));
  expect(world.writes).toEqual(["cordon n1", "create Job", "uncordon n1"]);
});

test("an approval that expires while a Job runs does not keep its node cordoned", async () => {
  const { world, run, approve, later } = await scenario(
    { a: [cordon("n1"), job("n1", 7200), uncordon("n1")] },
    { policy: { mode: "approve", approvalExpiry: "5m" } },
  );
  await approve(await run("a"));
  await later(6 * MINUTE);
  world.job.status = { conditions: [{ type: "Complete", status: "True" }] };
  expect([(await later(MINUTE)).status, world.node("n1").cordoned]).toEqual(["repaired", false]);
});

test("a rolling plan that keeps getting further may take longer than planTimeout", async () => {
  const names = ["n1", "n2", "n3"];
  const { world, run, later } = await scenario(
    { a: names.map((node) => reboot({ node })) },
    { policy: { budget: { nodes: 1 }, nodeSettleTime: "40m" } },
  );
  await run("a");
  await later(41 * MINUTE);
  expect([(await later(41 * MINUTE)).status, world.reboots.length]).toEqual(["repaired", 3]);
});

test("a drain that is still evicting has not stalled, and ends at the overall bound", async () => {
  const { world, run, later } = await scenario({ a: evacuate }, { policy: { planTimeout: "10m" } });
  Object.assign(world, { budgetBlocks: true, podsLeft: 40 });
  await run("a");
  // A stalled plan would be diagnosed again, and end for want of a fault.
  world.set("fault-a", "mended");
  const evictOne = () => world.podsLeft-- && later(9 * MINUTE);
  for (let minutes = 9; minutes < 240; minutes += 9) expect((await evictOne()).status).toBe("deferred");
  expect(await evictOne()).toMatchObject(is("escalated", "ran out of time"));
  expect(world.node("n1").cordoned).toBe(false);
});

test.each([
  ["the mode becomes observe", ({ config }) => (config.policy.mode = "observe"), "on"],
  ["its playbook is turned off", ({ config }) => (config.policy.playbooks = { a: { enabled: false } })],
  ["its playbook is removed", ({ parts }) => parts.playbooks.pop(), "set"],
  ["someone has edited its next switch", ({ world }) => world.set("t", "edited"), "on"],
  ["someone has taken over its cordon", ({ world }) => (world.node("n1").annotations = {}), "on"],
])("a change that may have cured the fault is kept when %s", async (_, happen, ifUncured) => {
  for (const [fault, value] of [["mended", "set"], ...(ifUncured ? [["on", ifUncured]] : [])]) {
    const self = await scenario({
      a: [cordon("n1"), set("s", "n1"), job("n1"), set("t", "n1"), uncordon("n1")],
    });
    await self.run("a");
    self.world.set("fault-a", fault);
    self.world.job.status = { conditions: [{ type: "Complete", status: "True" }] };
    happen(self);
    expect([(await self.later(MINUTE)).status, self.world.get("s")]).toEqual(["escalated", value]);
  }
});
