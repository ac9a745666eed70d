// Plays one schedule on the real engine, a stage at a time, and holds it to the invariants after each.
import assert from "node:assert/strict";
import { Registry } from "prom-client";
import { createEngine } from "../../../../functions/worker/engine/engine.ts";
import { Config } from "../../../../shared/config/schema.ts";
import { Refusal } from "../../../../shared/domain/failure.ts";
import { isOpen } from "../../../../shared/domain/incident.ts";
import { jobKey } from "../../../../shared/domain/job.ts";
import { MINUTE } from "../../../../shared/domain/time.ts";
import { silentLog } from "../../../../shared/log.ts";
import { deafQueue } from "../bare-engine.ts";
import { memoryStore } from "./memory-store.ts";
import { pluginsFor } from "./plugins.ts";
import { STATED, World } from "./world.ts";

/** The engine runs this often in a wait. A plan's three deadlines, and each Job's end, may be seen that much later. */
const TICK_MS = 5 * MINUTE;
const person = { name: "oncall", via: "model" };
const base = Config.parse({
  patrol: false,
  clusters: [{ name: "prod" }],
  worker: { lease: "1m" },
  policy: {
    planTimeout: `${STATED.planTimeout}ms`,
    approvalExpiry: `${STATED.approvalExpiry}ms`,
    proofPatience: "1m",
  },
});

/** 4. The record matches the world. */
function checkRecord(world, { id, status, summary, undoable, plan, proof }) {
  const { wrote, lasting } = world.history(id);
  const [remaining, running] = [world.remaining(id), world.runningJobs(id)];
  const left = [...remaining, ...running, ...lasting];
  const claim = (holds, what) =>
    assert(holds, `${what}, with ${left.join(", ") || "nothing"} left: ${status}. ${summary}`);
  claim(
    !wrote || (status !== "no-action" && !summary.includes("Nothing was changed")),
    "It denies its writes",
  );
  claim(left.length === 0 || !summary.includes("The earlier state is back"), "It claims the earlier state");
  if (status === "undone") claim(remaining.length + running.length === 0, "It counts as undone");
  // A review that retires a workaround leaves the switch off, which is as it was at first.
  claim(remaining.length === 0 || undoable, "It offers no undo");
  if (status === "escalated")
    claim(
      left.every((name) => summary.includes(name)),
      "It does not list what remains",
    );
  if (status === "repaired" || status === "mitigated")
    claim(plan && proof.result === "passed", "It has no proof");
}

/** 3. Nothing stays half done in silence. */
function checkTime(world, { id, status, summary, plan, reviewOf }) {
  const { since, progressAt = since, downMs = 0 } = world.history(id);
  if (world.remaining(id).length + world.runningJobs(id).length === 0) return;
  const jobs = plan.steps.filter(({ action }) => action === "job").length;
  const statedMs = STATED.planTimeout + jobs * STATED.jobTimeout + STATED.proof + STATED.undoTimeout;
  const tookMs = world.now - Math.max(since, progressAt) - downMs;
  assert(
    tookMs <= statedMs + (3 + jobs) * TICK_MS,
    `It is still ${status} after ${tookMs / MINUTE} minutes. ${summary}`,
  );
  const waits = status === "deferred" || status === "awaiting-approval";
  assert(reviewOf === null || !waits, `A review waits with its workaround out. ${summary}`);
}

export async function play(schedule, { openStore = memoryStore, onIncident = undefined } = {}) {
  const world = new World(schedule);
  const real = await openStore(() => world.now);
  const alive =
    (run) =>
    (...args) =>
      world.crashed ? Promise.reject(new Error("The worker has died")) : run(...args);
  const store = {
    ...real,
    transact: alive(real.transact),
    jobs: { ...real.jobs, release: alive(real.jobs.release) },
  };
  const config = { ...base, policy: { ...base.policy, mode: "auto", budget: { nodes: schedule.budget } } };
  const kube = { get: async (_, { name }) => ({ metadata: { uid: name } }) };
  const cluster = {
    name: "prod",
    config: base.clusters[0],
    world,
    kube,
    openSession: () => ({ close: async () => {} }),
  };
  const engine = createEngine({
    config,
    store,
    queue: deafQueue(),
    fleet: { list: async () => [cluster], get: async () => cluster },
    plugins: pluginsFor(schedule.plans),
    log: { ...silentLog, error: ({ error }) => world.require(world.crashed, () => `A job failed: ${error}`) },
    metrics: new Registry(),
  });
  const incidents = async () => (await store.findIncidents({})).filter(({ plan }) => plan);
  const checked = new Map();
  const lose = (ms) => {
    for (const history of world.histories.values()) history.downMs = (history.downMs ?? 0) + ms;
  };

  /** Runs the job that has been due longest, for one stage. False if none is due. */
  async function stage() {
    const due = await store.jobs.due(world.now, 100);
    const [next] = due.sort((a, b) => a.dueAt - b.dueAt || (jobKey(a.job) < jobKey(b.job) ? -1 : 1));
    if (!next) return false;
    world.modeAtStage = world.mode;
    const startedAt = ++world.now;
    world.stageAt = startedAt;
    await engine.run(next.job, { deadline: 0 }).catch((error) => assert(world.crashed, error));
    lose(world.now - startedAt + (world.crashed ? TICK_MS : 0));
    world.crashed = false;
    // A diagnosis ages from its end, since a second one would take as long as the first.
    if (next.job.kind === "diagnose")
      for (const plan of world.plans) if (plan.confirmedAt >= startedAt) plan.confirmedAt = world.now;
    assert.deepEqual(world.violations, []);
    await checkClosed();
    return true;
  }
  async function checkClosed() {
    for (const incident of await store.findIncidents({})) {
      if (checked.get(incident.id) === incident.summary) continue;
      checked.set(incident.id, incident.summary);
      await onIncident?.(incident);
      if (!isOpen(incident)) checkRecord(world, incident);
    }
  }
  async function settle() {
    for (let stages = 0; await stage(); stages++) assert(stages < 200, "The engine never comes to rest");
    for (const incident of await incidents()) if (isOpen(incident)) checkTime(world, incident);
  }
  async function wait(ms, tickMs = TICK_MS) {
    await settle();
    for (let left = ms; left > 0; left -= tickMs) {
      world.now += Math.min(left, tickMs);
      await settle();
    }
  }
  const pick = (list, which) => list[which % list.length];

  const events = {
    async work({ stages }) {
      for (let left = stages; left > 0 && (await stage()); left--);
    },
    wait: ({ ms }) => wait(ms),
    outage({ ms }) {
      world.now += ms;
      lose(ms);
    },
    async pause() {
      world.paused = !world.paused;
      await engine.api[world.paused ? "pause" : "resume"]({}, person);
    },
    window: () => (world.window = !world.window),
    budgetBlocks: () => (world.budgetBlocks = !world.budgetBlocks),
    handsOff: ({ node }) => (world.node(node).handsOff = !world.node(node).handsOff),
    nodeFails: ({ node, forMs }) => world.takeDown(world.node(node), forMs, false),
    edit({ which }) {
      world.disturbed = true;
      world.set(pick([...world.switches.keys(), "p0s1"], which), "edited");
    },
    mend: ({ which }) => (pick(world.plans, which).broken = false),
    mode: ({ mode }) => (world.mode = config.policy.mode = mode),
    diagnose: ({ which }) =>
      engine.api.request({ target: { kind: "cluster" }, playbook: `p${which % world.plans.length}` }, person),
    during: ({ call, event }) => world.armed.set(call, () => happen(event)),
    fault: ({ skip, how }) => (world.fault = { skip, how }),
    async approve() {
      for (const { id, plan, status } of await incidents()) {
        if (status !== "awaiting-approval") continue;
        await engine.api.approve(id, plan.hash, person);
        world.history(id).approvedAt = world.now;
      }
    },
    async decide({ verb, which }) {
      const before = pick(await incidents(), which);
      const after =
        before &&
        (await engine.api[verb](before.id, {}, person).catch((error) =>
          assert(error instanceof Refusal, error),
        ));
      if (!after || (world.history(before.id).undoRequested && isOpen(before))) return;
      Object.assign(world.history(before.id), { undoRequested: true, since: world.now, downMs: 0 });
    },
  };
  function happen(event) {
    world.now++;
    return events[event.type](event);
  }

  for (const which of schedule.plans.keys()) await happen({ type: "diagnose", which });
  await happen({ type: "work", stages: 1 });
  if (schedule.calm || schedule.moves.length % 4 > 0) await happen({ type: "approve" });
  for (const move of schedule.moves) await happen(move);

  // Whatever stands in their way, plans that have written must end.
  const busy = async () =>
    (await incidents()).some((one) => isOpen(one) && (schedule.calm || world.history(one.id).wrote));
  await settle();
  for (let ticks = 0; await busy(); ticks++) {
    assert(ticks < 60, "A plan never ends");
    if (schedule.calm) await happen({ type: "approve" });
    await (schedule.calm ? wait(2.5 * MINUTE) : wait(TICK_MS));
  }

  const ended = await incidents();
  const [{ leftovers }] = (await engine.api.overview(person)).clusters;
  for (const { name, cordonedFor } of world.nodes) {
    const listed = leftovers.some(
      ({ incidentId, summary }) => incidentId === cordonedFor && summary.endsWith(name),
    );
    assert(!cordonedFor || listed, `The cordon on ${name} is not listed`);
  }
  if (schedule.calm) {
    const expected = schedule.plans[0].steps.flatMap(([kind], at) =>
      Array(kind === "pair" ? 2 : 1).fill(`${kind} p0s${at}`),
    );
    assert.deepEqual(
      [ended.map(({ status }) => status), world.writes],
      [["repaired"], expected],
      ended[0].summary,
    );
  }
  await store.close();
  return { writes: world.writes, endings: ended.map(({ status }) => status) };
}
