import type { SimulatedCluster } from "../../functions/demo/simulation/cluster.ts";
import { contextFor, examine } from "../../functions/worker/diagnosis/examine.ts";
import { Gatherer } from "../../functions/worker/diagnosis/gatherer.ts";
import { proofOf } from "../../functions/worker/diagnosis/proof.ts";
import { conclude } from "../../functions/worker/diagnosis/root-causes.ts";
import type { Answer } from "../../functions/worker/diagnosis/try-playbook.ts";
import type { DiagnosisInput } from "../../shared/domain/playbook.ts";
import { clusterTarget } from "../../shared/domain/target.ts";

export interface Circumstances {
  /** Evidence that replaces what the probes would find. Later answers win. */
  answers?: Answer[];
  scene?: Partial<DiagnosisInput>;
  /** By playbook name. */
  settings?: Record<string, unknown>;
}

export function overruled(fact, answers: Answer[]) {
  for (const [{ kind, key }, answer] of answers.toReversed()) {
    if (kind !== fact.kind || (key !== undefined && key !== fact.key && key !== fact.after?.key)) continue;
    const evidence = typeof answer === "function" ? answer(fact.args, fact) : answer;
    if (evidence?.state === "present") return { ...evidence, value: fact.value.parse(evidence.value) };
    if (evidence) return evidence;
  }
  return undefined;
}

/** Gives the inquiry the answers first, and takes second readings without their wait. */
function* overlaid(inquiry, answers: Answer[]) {
  let state = inquiry.next();
  while (!state.done) {
    const answered = state.value.some((fact) => overruled(fact, answers));
    const known = yield answered ? [] : state.value.map((fact) => ({ ...fact, after: undefined }));
    state = inquiry.next((fact) => overruled(fact, answers) ?? known(fact));
  }
  return state.value;
}

/** The stages of a repair, one by one, with real probes and actions over a simulated cluster and no engine. */
export function workbench(
  cluster: SimulatedCluster,
  { playbooks, probes, actions },
  given: Circumstances = {},
) {
  const { answers = [], settings = {} } = given;
  const sceneAt = (now = Date.now()): DiagnosisInput => ({
    cluster: cluster.name,
    targets: [clusterTarget(cluster.name)],
    nodes: [...cluster.network.hosts.keys()].slice(0, 3),
    now,
    thorough: true,
    signals: [],
    requested: [],
    ...given.scene,
  });
  const playbookOf = (finding) => playbooks.find(({ name }) => name === finding.playbook);

  async function ask(inquire) {
    const nodes = cluster.openSession({ id: "workbench" });
    const gatherer = new Gatherer({ probes, context: { cluster, kube: cluster.kube, nodes } });
    const result = await gatherer.answer(overlaid(inquire(gatherer), answers));
    await nodes.close();
    return { result, facts: gatherer.record() };
  }

  const receipts = new Map();
  async function perform(step, verb: "apply" | "undo", expected: string, incidentId = "incident-1") {
    const action = actions.find(({ name }) => name === step.action);
    const nodes = cluster.openSession({ id: "workbench" });
    const context = { incidentId, cluster, kube: cluster.kube, nodes, receipt: receipts.get(step) };
    const seen = await action.observe(step.input, context);
    if (seen.state !== expected) throw new Error(`Cannot ${verb}: ${seen.reason ?? seen.state}`);
    receipts.set(step, await action[verb](step.input, { ...context, version: seen.version }));
  }

  return {
    ask: async (inquiry) => (await ask(() => inquiry)).result,
    contextOf: (playbook) => contextFor(playbook, sceneAt(), settings),
    async diagnose() {
      const scene = sceneAt();
      const { result, facts } = await ask((gatherer) =>
        examine(playbooks, scene, settings, (fact) => gatherer.costOf(fact) === "api"),
      );
      const { findings, rootCauses: claims } = conclude(playbooks, scene, settings, result);
      return { scene, finding: findings[0], findings, claims, plan: claims[0]?.plan ?? null, facts };
    },
    async apply(steps, incidentId?: string) {
      for (const step of steps) await perform(step, "apply", "pending", incidentId);
    },
    async undo(steps, incidentId?: string) {
      for (const step of steps.toReversed()) await perform(step, "undo", "applied", incidentId);
    },
    /** One attempt. */
    async prove(finding, { now = Date.now(), appliedAt = now, memo = undefined, retire = false } = {}) {
      const playbook = playbookOf(finding);
      const context = { ...contextFor(playbook, sceneAt(now), settings), appliedAt, memo };
      return (await ask(() => proofOf(playbook, retire ? playbook.retire : playbook, finding, context)))
        .result;
    },
  };
}
