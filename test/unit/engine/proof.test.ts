import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE } from "../../../shared/domain/time.ts";
import { auto, operator, rig } from "../../support/engine/rig.ts";

test("a repair that does not bring traffic back is undone and escalated, whatever its alert does", async () => {
  const { world, alert, pass, latest } = await rig(auto());
  world.set("main", "off");
  world.state.prod.severed = true;
  await alert("n1");
  await alert("n1", { status: "resolved" });
  expect(await latest()).toMatchObject({ status: "verifying", proof: { result: "failed" } });

  await pass(3 * MINUTE);
  expect(await latest()).toMatchObject({
    status: "escalated",
    summary: expect.stringContaining("The earlier state is back"),
  });
  expect(world.writes).toEqual(["prod/main=on", "prod/main=off"]);
  await alert("n2");
  expect(world.writes).toHaveLength(2);
});

async function outageAfterTheWrite() {
  const self = await rig({ ...auto(), failingJobs: true });
  self.world.set("main", "off");
  self.world.after = async (call) => {
    if (call === "write") self.world.state.prod.down = true;
  };
  await self.alert("n1");
  return self;
}

test("an API outage during verification does not undo a good repair", async () => {
  const { world, skip, settle, latest, pass } = await outageAfterTheWrite();
  skip(5 * MINUTE);
  await settle();
  expect(await latest()).toMatchObject({ status: "verifying", proof: { result: "unknown" } });

  world.state.prod.down = false;
  await pass(6 * MINUTE);
  expect(await latest()).toMatchObject({ status: "repaired" });
  expect(world).toMatchObject({ writes: ["prod/main=on"], pods: new Set() });
});

test("a repair that can never be measured is escalated, and left in place", async () => {
  const { world, pass, latest } = await outageAfterTheWrite();
  await pass(13 * MINUTE, 13 * MINUTE);
  expect(await latest()).toMatchObject({
    status: "escalated",
    summary: expect.stringContaining("still in place"),
  });
  expect(world.writes).toEqual(["prod/main=on"]);
});

test("a write that loses against a newer version is observed and tried again", async () => {
  const { world, alert, statuses } = await rig(auto());
  world.set("main", "off");
  let touched = false;
  world.before = async (call) => {
    if (call === "write" && !touched) world.set("main", "off");
    touched ||= call === "write";
  };
  await alert("n1");
  expect(await statuses()).toEqual(["repaired"]);
});

test("a step that is unsafe to repeat escalates when its outcome is unknown", async () => {
  const { world, alert, pass, latest } = await rig(auto({ "node-switch": { reboot: true } }));
  world.set("n1", "off");
  world.before = async (call) => {
    world.state.prod.down = call === "reboot";
    if (call === "reboot") world.reboots.push("arrived, with no answer");
  };
  await alert("n1");
  await pass(MINUTE);
  expect(await latest()).toMatchObject({
    status: "escalated",
    summary: expect.stringContaining("not safe to repeat"),
  });
  expect(world.reboots).toHaveLength(1);
});

test("a stop-gap that its owner reverts is escalated, and never made again", async () => {
  const { world, alert, incidents } = await rig(auto({ "main-switch": { ends: "mitigated", once: true } }));
  world.set("main", "off");
  await alert("n1");
  expect(await incidents()).toMatchObject([{ status: "mitigated", standing: true }]);
  world.set("main", "off");
  await alert("n2");
  await alert("n3");
  expect(await incidents()).toMatchObject([
    { status: "escalated", summary: expect.stringContaining("Tape it on") },
  ]);
  expect(world.writes).toHaveLength(1);
});

async function mitigated(bypass, mode = "auto") {
  const self = await rig(auto({ "main-switch": { ends: "mitigated", reviewAfterMs: DAY } }));
  self.world.set("main", "off");
  self.world.set("bypass", bypass);
  await self.alert("n1");
  self.config.policy.mode = mode;
  await self.pass(DAY + MINUTE, DAY + MINUTE);
  return self;
}

test("a workaround is retired at its review once the fault has gone", async () => {
  const { world, statuses, engineApi } = await mitigated("mended");
  expect(await statuses()).toEqual(["repaired", "repaired"]);
  expect(world.get("main")).toBe("off");
  expect((await engineApi.overview(operator)).workarounds).toEqual([]);
});

test("a failed review puts the workaround back, and sets the next", async () => {
  const { world, incidents, store } = await mitigated("on");
  const [parent, review] = await incidents();
  expect([parent.status, review.status, review.reviewOf]).toEqual(["mitigated", "undone", parent.id]);
  expect(Date.parse(parent.wakeAt) - (await store.now())).toBeGreaterThan(23 * HOUR);
  expect(world.get("main")).toBe("on");
});

test("a review goes through the gate", async () => {
  const { world, statuses } = await mitigated("mended", "approve");
  expect(await statuses()).toEqual(["mitigated", "awaiting-approval"]);
  expect(world.get("main")).toBe("on");
});

test.each([
  ["a pause", async ({ engineApi, settle }) => engineApi.pause({}, operator).then(settle)],
  ["a long absence", ({ pass }) => pass(HOUR, HOUR)],
  ["a shutdown", ({ engine }) => engine.startWorker().then(engine.stop)],
])("%s in the middle of a review puts the workaround back", async (_, interrupt) => {
  const self = await mitigated("undecided");
  expect(self.world.get("main")).toBe("off");
  await interrupt(self);
  expect(await self.statuses()).toEqual(["mitigated", "undone"]);
  expect(self.world.get("main")).toBe("on");
});
