// The rig with playbooks whose plans a test writes out, and the real cordon, drain and Job actions over a STAND-IN API.

import { cordonActions } from "../../../functions/actions/cordon.ts";
import { drainAction } from "../../../functions/actions/drain.ts";
import { runJobAction } from "../../../functions/actions/run-job.ts";
import { handsOffStandDown } from "../../../functions/playbooks/stand-downs/hands-off.ts";
import { windowStandDown } from "../../../functions/playbooks/stand-downs/window.ts";
import { defineProbe } from "../../../functions/worker/probe.ts";
import { absent } from "../../../shared/domain/evidence.ts";
import { objectField } from "../../../shared/domain/facts/object-field.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { fault, healthy } from "../../../shared/domain/finding.ts";
import { read } from "../../../shared/domain/inquiry.ts";
import { definePlaybook } from "../../../shared/domain/playbook.ts";
import { disproved, proved, unproved } from "../../../shared/domain/proof.ts";
import * as maintenance from "../../../shared/domain/steps/maintenance.ts";
import { operator, rig } from "./rig.ts";
import { flip, position, switchesOver } from "./switches.ts";
import { createWorld } from "./world.ts";

const ref = (name) => ({
  node: { apiVersion: "v1", kind: "Node", plural: "nodes", name, uid: `uid-${name}` },
});
export const cordon = (name) => maintenance.cordon(ref(name));
export const uncordon = (name) => maintenance.uncordon(ref(name));
export const drain = (name) => maintenance.drain(ref(name));
export const job = (node, timeoutSeconds = 300) =>
  maintenance.runJob({ node, namespace: "ops", image: "tools", command: ["mend"], timeoutSeconds });
/** Every switch starts as on. */
export const set = (name, node?, more = {}) => flip({ name, from: "on", to: "set", node, ...more });

function standInApi(world) {
  const pod = {
    metadata: {
      name: "web",
      namespace: "shop",
      uid: "web",
      ownerReferences: [{ apiVersion: "v1", kind: "ReplicaSet", name: "web", uid: "web", controller: true }],
    },
    spec: {},
  };
  async function write(what, { dryRun } = {}, effect = () => {}) {
    await world.admit(what, dryRun);
    if (dryRun) return "dry";
    effect();
    world.writes.push(what);
    return "made";
  }
  return {
    async getObject({ kind, name }, schema) {
      if (kind === "Pod") return schema.parse(pod);
      if (kind === "Job") return world.job ? schema.parse(world.job) : absent;
      const { uid, annotations, cordoned } = world.node(name);
      return schema.parse({
        metadata: { uid, annotations, resourceVersion: "1" },
        spec: { unschedulable: cordoned },
      });
    },
    list: async ({ plural }, schema) =>
      (plural === "pods" ? Array(world.evicted ? 0 : world.podsLeft).fill(pod) : world.events).map((one) =>
        schema.parse(one),
      ),
    patch: ({ name }, _version, { merge: { metadata, spec } }, options) =>
      write(`${spec.unschedulable ? "cordon" : "uncordon"} ${name}`, options, () => {
        const cordoned = spec.unschedulable === true;
        Object.assign(world.node(name), { cordoned, annotations: cordoned ? metadata.annotations : {} });
      }),
    async create({ kind }, _body, options) {
      if (kind === "Job")
        return write(
          "create Job",
          options,
          () => (world.job = { metadata: { uid: "job" }, status: { active: 1 } }),
        );
      if (!options.subresource) return write("create Pod", options);
      if (world.budgetBlocks) throw new Failure("conflict", "The budget forbids it", "Wait.");
      return write("evict", options, () => (world.evicted = true));
    },
    delete: (_ref, options) =>
      write("delete Job", options, () => (world.job.metadata.deletionTimestamp = "now")),
  };
}

/** Its fault is there while the switch `fault-NAME` is on. The switch `proof` decides its proof. */
function scripted(name, { steps, retire, playbook, subject = name, ...plan }) {
  const proposal = (own) => () => ({
    risk: "safe",
    permanentFix: "",
    steps: own,
    ...(own === steps && plan),
  });
  function* verify() {
    const proof = yield* read(position("proof"));
    if (proof === "on") return proved("It works");
    return proof === "fails"
      ? disproved("It fails", { final: true })
      : unproved("It is too early", { retryInMs: 30_000 });
  }
  return definePlaybook({
    name,
    *diagnose({ requested }) {
      if (!requested.includes(name) || (yield* read(position(`fault-${name}`))) !== "on")
        return healthy("It is well");
      return fault("broken", {
        subject: { kind: "Thing", name: subject },
        summary: "It is broken",
        detail: {},
        about: [name],
      });
    },
    plan: proposal(steps),
    verify,
    retire: retire && { plan: proposal(retire), verify },
    ...playbook,
  });
}

/** `plans` has the steps, or the whole plan, of each playbook by name. The mode is auto. */
export async function scenario(
  plans,
  { policy = {}, world: shape = {}, actions = [], probes = [], standDowns = [], ...settings } = {},
) {
  const world = Object.assign(createWorld({ nodes: 5, ...shape }), {
    events: [],
    podsLeft: 1,
    admit: async (_what, _dryRun) => {},
  });
  world.kube = standInApi(world);
  const parts = {
    playbooks: Object.entries(plans).map(([name, plan]) =>
      scripted(name, Array.isArray(plan) ? { steps: plan } : plan),
    ),
    actions: [
      ...switchesOver(world, []).module.parts().actions,
      ...cordonActions,
      drainAction,
      runJobAction,
      ...actions,
    ],
    probes: [
      ...probes,
      ...switchesOver(world, []).module.parts().probes,
      defineProbe(objectField, "api", async () => absent),
    ],
    standDowns: [windowStandDown, handsOffStandDown, ...standDowns],
  };
  // A mutation run repeats each test hundreds of times.
  const inMemory = "mutant" in globalThis;
  const self = await rig(
    { inMemory, stepwise: true, policy: { mode: "auto", ...policy }, parts, ...settings },
    world,
  );
  const of = async (name) =>
    (await self.incidents()).findLast(({ findings }) => findings[0]?.playbook === name);
  const settled = (asked) => asked.then(self.settle);
  return Object.assign(self, {
    parts,
    of,
    async run(playbook, cluster = "prod") {
      self.skip(1);
      await settled(self.engineApi.request({ target: { cluster, kind: "cluster" }, playbook }, operator));
      return self.latest();
    },
    async decide(verb, { id }, options = {}) {
      await settled(self.engineApi[verb](id, options, operator));
      return self.store.incident(id);
    },
    pause: () => settled(self.engineApi.pause({}, operator)),
    resume: () => settled(self.engineApi.resume({}, operator)),
    openWindow: () =>
      (self.config.policy.windows = [{ start: "* * * * *", for: 3_600_000, timeZone: "UTC" }]),
    markHandsOff: (name) =>
      (world.node(name).annotations = { ...world.node(name).annotations, "kubemend.io/hands-off": "true" }),
    /** Runs `happen` once, when a switch has been written. */
    afterWrite(happen) {
      world.after = async (call) => {
        if (call !== "write") return;
        world.after = async () => {};
        await happen();
      };
    },
    /** Moves the clock at one go, and runs what is then due. */
    later: (ms) => self.pass(ms, ms).then(self.latest),
    leftovers: async () =>
      (await self.engineApi.overview(operator)).clusters[0].leftovers.map(
        ({ kind, summary }) => `${kind}: ${summary}`,
      ),
  });
}
