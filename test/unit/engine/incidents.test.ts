import { expect, test } from "vitest";
import { cannotLook } from "../../../functions/playbooks/lib/gaps.ts";
import { replay } from "../../../functions/worker/diagnosis/replay.ts";
import { given } from "../../../shared/domain/inquiry.ts";
import { HOUR, MINUTE } from "../../../shared/domain/time.ts";
import { auto, operator, rig } from "../../support/engine/rig.ts";
import { mainSwitch, nodeSwitch } from "../../support/engine/switches.ts";

test("alerts about three nodes with one cause give one incident, one write and one pod", async () => {
  const { world, alert, incidents, journal, store } = await rig(auto());
  world.set("main", "off");
  await alert(["n1", "n2", "n3"]);

  const [incident, ...others] = await incidents();
  expect(others).toEqual([]);
  expect(incident).toMatchObject({
    status: "repaired",
    signalCount: 3,
    proof: { result: "passed" },
    undoable: true,
  });
  expect(await journal(incident)).toEqual([
    ...["opened", "signal", "merged", "diagnosed", "planned"],
    ...["step-intent", "step-done", "verifying", "proof", "closed"],
  ]);
  expect(await store.findSignals({ incidentId: incident.id }, 10)).toHaveLength(3);
  expect(world).toMatchObject({ writes: ["prod/main=on"], podsStarted: 1, pods: new Set() });
});

test("an alert about a healthy cluster changes nothing, and says why", async () => {
  const { world, alert, latest } = await rig(auto());
  await alert("n1");
  expect(await latest()).toMatchObject({ status: "no-action", outcome: "healthy", plan: null });
  expect((await latest()).summary).toContain("Ruled out: main-switch and node-switch");
  expect(world.writes).toEqual([]);
});

test("an incident in which no check could look is escalated, and not called healthy", async () => {
  const blind = {
    ...mainSwitch,
    diagnose: () => given(cannotLook("The image has no ping", "Name another.")),
  };
  const { alert, latest } = await rig({ parts: { playbooks: [blind] } });
  await alert("n1");
  expect(await latest()).toMatchObject({
    status: "escalated",
    summary: expect.stringContaining("Name another."),
  });
});

test("an alert about a sound node leads to a new fault on its peer, and only mentions a known one", async () => {
  const { world, alert, incidents } = await rig();
  world.set("n2", "off");
  await alert("n1");
  await alert("n3");
  expect(await incidents()).toMatchObject([
    {
      status: "awaiting-approval",
      signalCount: 1,
      summary: "The plan needs approval.",
      plan: { steps: [{ node: "n2" }] },
    },
    { outcome: "healthy", summary: expect.stringContaining("incident of its own: n2 is off") },
  ]);
});

test("a storm shares one incident before its cause is known", async () => {
  const { world, alert, store } = await rig({ world: { nodes: 200 } });
  world.set("main", "off");
  await alert(world.state.prod.nodes.map(({ name }) => name));
  expect(await store.findIncidents({})).toMatchObject([{ status: "awaiting-approval", signalCount: 200 }]);
});

test("nodes with faults of their own each get an incident, though the sample is smaller", async () => {
  const { world, alert, incidents } = await rig({ world: { nodes: 40 } });
  const broken = ["n3", "n9", "n17", "n21", "n33"];
  for (const node of broken) world.set(node, "off");
  await alert(broken);
  expect((await incidents()).map(({ findings }) => findings[0].subject.name).sort()).toEqual(
    broken.toSorted(),
  );
});

test("a cause that explains another is repaired first, and the target is diagnosed again", async () => {
  const { world, alert, statuses } = await rig(auto());
  world.set("main", "off");
  world.set("n2", "off");
  await alert("n2");
  expect(world.writes).toEqual(["prod/main=on", "prod/n2=on"]);
  expect(await statuses()).toEqual(["repaired", "repaired"]);
});

test("repeats add no journal rows, and start a diagnosis only after the cool-down", async () => {
  const { world, alert, incidents, journal, skip } = await rig(auto());
  world.set("main", "off");
  await alert("n1");
  const [first] = await incidents();
  const before = await journal(first);

  skip(9 * MINUTE);
  await alert("n1");
  expect(await incidents()).toHaveLength(1);
  expect(await journal(first)).toEqual(before);

  skip(2 * MINUTE);
  await alert("n1");
  expect(await incidents()).toMatchObject([{ status: "repaired" }, { outcome: "healthy", signalCount: 1 }]);
});

test("a resolved alert joins its incident and decides nothing", async () => {
  const { world, alert, latest } = await rig();
  world.set("main", "off");
  await alert("n1");
  await alert("n1", { status: "resolved" });
  expect(await latest()).toMatchObject({ status: "awaiting-approval", signalCount: 2 });
});

test("a signal that leads to no incident has a reason", async () => {
  const { alert, store, incidents } = await rig();
  await alert("n1", { status: "resolved" });
  await alert("n2", { status: "event" });
  const reasons = (await store.findSignals({}, 10)).map(({ reason }) => reason);
  expect(reasons).toEqual([
    expect.stringContaining("node n2 in prod"),
    expect.stringContaining("A resolved alert"),
  ]);
  expect(await incidents()).toEqual([]);
});

test("an unreachable cluster is tried again, and then escalated once with its remedy", async () => {
  const { world, alert, pass, incidents, statuses } = await rig({ ...auto(), failingJobs: true });
  world.state.prod.down = true;
  await alert(["n1", "n2"]);
  expect(await statuses()).toEqual(["deferred", "deferred"]);
  await pass(MINUTE);
  await alert("n3");
  await pass(MINUTE);
  expect(await incidents()).toMatchObject([
    { status: "escalated", signalCount: 3, summary: expect.stringContaining("Check its API server.") },
  ]);
});

test("the patrol leaves no incident while all is well, and repairs what it finds", async () => {
  const { world, engine, settle, pass, incidents } = await rig({ ...auto(), patrol: { every: "5m" } });
  await engine.sweep();
  await settle();
  expect(await incidents()).toEqual([]);

  world.set("n2", "off");
  await pass(4 * MINUTE);
  expect(world.writes).toEqual([]);
  await pass(2 * MINUTE);
  expect(await incidents()).toMatchObject([{ status: "repaired", target: { kind: "node", uid: "uid-n2" } }]);
});

test("in observe mode nothing changes, and the patrol does not report the fault twice", async () => {
  const { world, engine, pass, incidents } = await rig({
    policy: { mode: "observe" },
    patrol: { every: "5m" },
  });
  world.set("main", "off");
  await engine.sweep();
  await pass(HOUR, 5 * MINUTE);
  expect(await incidents()).toMatchObject([
    { outcome: "observed", standing: true, plan: { steps: [{ action: "flip" }] } },
  ]);
  expect(world.writes).toEqual([]);

  world.set("main", "on");
  await pass(10 * MINUTE, 5 * MINUTE);
  expect(await incidents()).toMatchObject([{ standing: false }]);
});

test("a new symptom on a node that waits for approval is still diagnosed", async () => {
  const { world, alert, pass, incidents } = await rig();
  world.set("n1", "off");
  await alert("n1");
  world.set("main", "off");
  await alert("n1", { name: "OtherTrouble" });
  await pass(2 * MINUTE);
  expect((await incidents()).map(({ findings }) => findings[0].playbook)).toEqual([
    "node-switch",
    "main-switch",
  ]);
});

test("a held request repairs nothing in auto mode, until an alert comes", async () => {
  const { world, engineApi, settle, alert, pass, statuses } = await rig(auto());
  world.set("main", "off");
  await engineApi.request({ target: { kind: "cluster" }, hold: true }, operator);
  await settle();
  expect(await statuses()).toEqual(["awaiting-approval"]);
  await alert("n1");
  await pass(2 * MINUTE);
  expect(await statuses()).toEqual(["repaired"]);
});

test("an exported incident replays to the same findings and plan", async () => {
  const { world, alert, latest, engineApi } = await rig();
  world.set("main", "off");
  await alert("n2");
  const { incident, caseFile } = JSON.parse(
    JSON.stringify(await engineApi.bundle((await latest()).id, operator)),
  );
  expect(replay(caseFile, [mainSwitch, nodeSwitch])).toEqual({
    target: incident.target,
    findings: incident.findings,
    plan: incident.plan,
  });
});

test("a playbook that throws is unsure, and costs the others nothing", async () => {
  const broken = { ...nodeSwitch, layer: "machine", name: "broken", diagnose: () => null.oops };
  const { world, alert, latest } = await rig({ ...auto(), parts: { playbooks: [broken, mainSwitch] } });
  world.set("main", "off");
  await alert("n1");
  expect(await latest()).toMatchObject({
    status: "repaired",
    findings: [
      { verdict: "fault" },
      { verdict: "unsure", summary: expect.stringContaining("broken playbook broke") },
    ],
  });
});
