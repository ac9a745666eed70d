// The model's kinds of step, playbooks and probes. Each reaches the world through its cluster.
import { z } from "zod";
import { cordonedStandDown } from "../../../../functions/playbooks/stand-downs/cordoned.ts";
import { handsOffStandDown } from "../../../../functions/playbooks/stand-downs/hands-off.ts";
import { windowStandDown } from "../../../../functions/playbooks/stand-downs/window.ts";
import {
  applied,
  Blocked,
  defineAction,
  drifted,
  NotYet,
  partial,
  pending,
} from "../../../../functions/worker/action.ts";
import { defineProbe } from "../../../../functions/worker/probe.ts";
import { defineFact } from "../../../../shared/domain/evidence.ts";
import { nodes } from "../../../../shared/domain/facts/nodes.ts";
import { Failure } from "../../../../shared/domain/failure.ts";
import { fault, healthy } from "../../../../shared/domain/finding.ts";
import { all, read } from "../../../../shared/domain/inquiry.ts";
import { defineStep } from "../../../../shared/domain/plan.ts";
import { definePlaybook } from "../../../../shared/domain/playbook.ts";
import { disproved, proved } from "../../../../shared/domain/proof.ts";
import { CORDONED_FOR } from "../../../../shared/domain/steps/maintenance.ts";
import { MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import { STATED } from "./world.ts";

const KINDS = {};
const actions = [];

/** `behave` is given the step's input, the world, and `write`, which sends one request. */
function kind(
  name,
  { risk = "safe", undo, impact = {}, undoTakesOut = false },
  { observe, apply, revert, stop, ...behaviour },
) {
  const describe = (input) => ({ summary: `${name} ${input.name}`, node: input.node, ...impact });
  KINDS[name] = defineStep({ name, input: z.any(), risk, undo, describe });
  const bound = (run, undoing) =>
    run &&
    (async (input, { cluster: { world }, incidentId: id, version, receipt }) => {
      const takesOut = undoing ? undoTakesOut : impact.disruptive;
      const write = (effect, again) =>
        world.request({ ...input, id, kind: name, undo: undoing, takesOut, again }, effect);
      return run({ ...input, id, version, receipt, world, write, host: world.node(input.node) });
    });
  const bounds = {
    observe: bound(observe),
    apply: bound(apply, false),
    undo: bound(revert, true),
    stop: bound(stop, true),
  };
  actions.push(defineAction(KINDS[name], { repeat: "conditional", ...behaviour, ...bounds }));
}

/** Sets one switch, or two in turn. `disturbs` says in which direction that restarts the node. */
function switching(suffixes, disturbs = []) {
  const turn =
    (direction) =>
    async ({ name, retires, id, version, world, write, host }) => {
      const on = (direction === "apply") !== !!retires;
      let again = false;
      for (const [index, one] of suffixes.map((suffix) => name + suffix).entries()) {
        if (world.switch(one).value === (on ? "on" : "off")) continue;
        // 5. No undo destroys another writer's change. The version check below is not there to save the engine.
        world.require(
          world.switch(one).value !== "edited" || world.switch(one).at > world.stageAt,
          () => `${one} was edited before this stage, and a write was sent to it`,
        );
        await write(() => {
          if (String(world.switch(one).version) !== version.split(",")[index])
            throw new Failure(again ? "refused" : "conflict", `${one} has moved`, "Look again.");
          world.set(one, on ? "on" : "off", direction === "apply" ? id : undefined);
          if (disturbs.includes(direction)) world.takeDown(host, world.restartMs, true);
        }, again);
        again = true;
      }
    };
  return {
    atomic: suffixes.length === 1,
    observe({ name, retires, world }) {
      const seen = suffixes.map((suffix) => world.switch(name + suffix));
      if (seen.some(({ value }) => value === "edited")) return drifted(`Someone has edited ${name}`);
      const done = seen.filter(({ value }) => value === (retires ? "off" : "on")).length;
      return (done === 0 ? pending : done < seen.length ? partial : applied)(
        seen.map(({ version }) => version).join(),
      );
    },
    apply: turn("apply"),
    revert: turn("revert"),
  };
}

const disruptive = { disruptive: true };
const once = (effect) => ({
  observe: ({ receipt }) => (receipt ? applied() : pending()),
  apply: (step) => step.write(() => effect(step)).then(() => true),
});
const cordonState = ({ host, id }, ours, nobodys) =>
  host.cordonedFor === undefined
    ? nobodys()
    : host.cordonedFor === id
      ? ours()
      : drifted("Someone else has cordoned it");
const cordoning =
  (on) =>
  ({ host, id, write }) =>
    write(() => Object.assign(host, { cordonedFor: on ? id : undefined }));

kind("flip", { undo: "plain" }, switching([""]));
kind("pair", { undo: "plain" }, switching(["a", "b"]));
kind(
  "hardFlip",
  { undo: "plain", impact: disruptive, undoTakesOut: true },
  switching([""], ["apply", "revert"]),
);
kind("powerOn", { risk: "approve", undo: "disruptive", undoTakesOut: true }, switching([""], ["revert"]));
kind(
  "oneWay",
  { undo: "impossible" },
  { atomic: true, ...once(({ world, id, name }) => world.history(id).lasting.push(name)) },
);
kind("announce", { risk: "harmless", undo: "needless" }, { repeat: "harmless", ...once(() => {}) });
kind(
  "restart",
  { undo: "needless", impact: disruptive },
  {
    repeat: "at-most-once",
    ...once(({ world, host, id, name }) => {
      const history = world.history(id);
      world.require(!history[name], () => `restart ${name} ran twice`);
      history[name] = true;
      world.takeDown(host, world.restartMs, true);
    }),
  },
);
kind(
  "cordon",
  { undo: "restores-service", impact: disruptive },
  {
    atomic: true,
    observe: (step) => cordonState(step, applied, pending),
    apply: cordoning(true),
    revert: cordoning(false),
    leaves: ({ node }) => ({ kind: "cordon", summary: `The cordon on ${node}` }),
  },
);
kind(
  "uncordon",
  { undo: "needless", impact: { returnsNode: true } },
  {
    atomic: true,
    observe: (step) => cordonState(step, pending, applied),
    apply: cordoning(false),
  },
);
kind(
  "drain",
  { undo: "needless", impact: disruptive },
  {
    observe: ({ world, id, name }) => (world.history(id)[name] ? applied() : pending()),
    async apply({ world, id, name, write }) {
      if (world.budgetBlocks) throw new Blocked("a PodDisruptionBudget forbids it", 10 * SECOND);
      await write(() => Object.assign(world.history(id), { [name]: true }));
      throw new NotYet("pods must stop first", 2 * SECOND);
    },
  },
);
kind(
  "job",
  { undo: "needless", impact: { timeoutMs: STATED.jobTimeout } },
  {
    observe({ world, id, name }) {
      const job = world.jobs.get(`${name} ${id}`);
      return !job ? pending() : job.endsAt > world.now ? partial() : applied();
    },
    async apply({ world, id, name, write }) {
      if (world.jobs.has(`${name} ${id}`)) world.history(id).activeAt = world.now;
      else await write(() => world.jobs.set(`${name} ${id}`, { by: id, endsAt: world.now + 4 * MINUTE }));
      throw new NotYet("the Job is running", 2 * SECOND);
    },
    async stop({ world, id, name, write }) {
      if (world.runningJobs(id).includes(`${name} ${id}`))
        await write(() => world.jobs.delete(`${name} ${id}`));
    },
    leaves: ({ name }, id) => ({ kind: "job", summary: `${name} ${id}` }),
  },
);

const fact = (name) => defineFact({ name, args: z.number(), value: z.boolean(), describe: () => name });
const [broken, works, inWindow] = ["broken", "works", "window"].map(fact);

const probes = [
  defineProbe(broken, "api", async (index, { cluster: { world } }) => {
    const plan = world.plans[index];
    const seen = plan.broken && world.switch(plan.cure).value !== "on";
    await world.slowly("diagnosis");
    if (seen) plan.confirmedAt = world.now;
    return seen;
  }),
  defineProbe(works, "api", async (index, { cluster: { world } }) => {
    const plan = world.plans[index];
    plan.broken &&= !plan.works;
    return plan.works;
  }),
  defineProbe(inWindow, "api", async (_, { cluster: { world } }) => world.window),
  defineProbe(nodes, "api", async (_, { cluster: { world } }) => {
    const seen = world.nodes.map((node) => ({
      metadata: {
        name: node.name,
        uid: node.name,
        labels: node.controlPlane ? { "node-role.kubernetes.io/control-plane": "" } : {},
        annotations: {
          "kubemend.io/hands-off": String(!!node.handsOff),
          [CORDONED_FOR]: node.cordonedFor ?? "",
        },
      },
      spec: { unschedulable: node.cordonedFor !== undefined },
      status: { conditions: [{ type: "Ready", status: world.showsDown(node) ? "False" : "True" }] },
    }));
    await world.slowly("reading");
    return seen;
  }),
];

const windowFact = inWindow(0);
const window = {
  ...windowStandDown,
  *check() {
    return (yield* read(windowFact)) ? "a window is open" : undefined;
  },
};

function playbookFor({ steps, risk, understates, stillNeeded }, index) {
  const name = `p${index}`;
  const [isBroken, doesWork] = [broken(index), works(index)];
  const build = (retires) =>
    steps.map(([kindName, node], at) => {
      const step = KINDS[kindName]({ plan: index, name: `${name}s${at}`, node, retires });
      // All that a playbook could say to make a step look milder than it is.
      const mild = {
        risk: "harmless",
        disruptive: false,
        returnsNode: true,
        undo: "restores-service",
        node: undefined,
      };
      return understates ? { ...step, ...mild } : step;
    });
  const workaround = stillNeeded !== undefined && { ends: "mitigated", reviewAfterMs: 5 * MINUTE };
  return definePlaybook({
    name,
    causes: [],
    *diagnose() {
      if (!(yield* read(isBroken))) return healthy("It is well");
      return fault("broken", { subject: { kind: "Thing", name }, summary: "It is broken", detail: {} });
    },
    plan: () => ({ steps: build(false), risk, permanentFix: "", ...workaround }),
    *verify() {
      return (yield* read(doesWork))
        ? proved("It works")
        : disproved("It does not work", { retryInMs: MINUTE });
    },
    retire: {
      plan: () => ({ steps: build(true), risk, permanentFix: "" }),
      *verify() {
        yield* all([]);
        return stillNeeded ? disproved("It is still needed", { final: true }) : proved("It is not needed");
      },
    },
  });
}

export const pluginsFor = (plans) => ({
  playbooks: plans.map(playbookFor),
  standDowns: [window, handsOffStandDown, cordonedStandDown],
  probes,
  actions,
  ...{ locators: [], finders: [], watchers: [], jobs: [], observers: [] },
});
