import { z } from "zod";
import { advise, code } from "../../../../shared/domain/advice.ts";
import { absent } from "../../../../shared/domain/evidence.ts";
import { freshPod } from "../../../../shared/domain/facts/node-health.ts";
import { type Node, nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import {
  fault,
  healthy,
  type NoFault,
  type PartError,
  skipped,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse, read } from "../../../../shared/domain/inquiry.ts";
import { layersAbove } from "../../../../shared/domain/playbook.ts";
import { proved } from "../../../../shared/domain/proof.ts";
import { startUnit } from "../../../../shared/domain/steps/units.ts";
import { plainLine } from "../../../../shared/domain/text.ts";
import { SECOND } from "../../../../shared/domain/time.ts";
import { commandsFor } from "../../distributions/index.ts";
import { isPrecise, withError } from "../../lib/errors/conclusion.ts";
import { examineUnhealthy, type NodeHealth } from "../../lib/node/health.ts";
import { kubeletReports, lacksOnlyCni, nodeOf } from "../../lib/node/proofs.ts";
import { lastingError, wordsOf } from "../../lib/node/unit-errors.ts";
import {
  beingRemoved,
  kubeletUnit,
  masked,
  runtimeUnit,
  type Service,
  service,
} from "../../lib/node/units.ts";
import { blamesRuntime, readyMessage } from "../../lib/nodes.ts";
import { defineFault } from "../define-fault.ts";

const Detail = z.object({
  unit: z.string(),
  /** A kubelet that starts without its runtime exits, and may have been left stopped. */
  alsoStart: z.string().optional(),
});
type Detail = z.infer<typeof Detail>;

const symptomOf = ({ name, node, silence }: NodeHealth) =>
  silence ?? `The kubelet on ${name} says: ${plainLine(readyMessage(node), 300)}`;

function likely(cause: string, health: NodeHealth, remedy: string, seen: string[]): NoFault {
  const { name, node } = health;
  const unit = runtimeUnit(node) ?? kubeletUnit(node);
  const { where, askRuntime, log, restart } = commandsFor(node);
  return unsure(`The container runtime on ${name} does not answer its kubelet`, remedy, {
    cause,
    subject: nodeRef(node),
    evidence: [symptomOf(health), ...seen],
    ...advise({
      instructions: [
        `${where}, run:`,
        code(askRuntime, log(unit)),
        "If it hangs, look for processes in state D and for a hung mount. Then:",
        code(restart(unit)),
      ],
    }),
  });
}

function* whyItDoesNotServe(node: Node, runtime: Service): Inquiry<PartError | undefined> {
  if (runtime.state === "missing") return undefined;
  const kubelet = yield* service(node, kubeletUnit(node));
  const said = yield* all([wordsOf(node, kubelet), wordsOf(node, runtime)]);
  return said.map(({ error }) => error).find(isPrecise);
}

function* judge(health: NodeHealth, unit: string): Inquiry<Verdict<Detail>> {
  const { name, node } = health;
  const found = yield* service(node, unit);
  const subject = nodeRef(node);
  const evidence = [symptomOf(health), found.seen];
  if (found.state === "masked") return masked(name, found);
  if (found.state === "stopped") {
    const kubelet = yield* service(node, kubeletUnit(node));
    if (kubelet.state === "masked") return masked(name, kubelet);
    const detail = { unit, ...(kubelet.state === "stopped" && { alsoStart: kubelet.unit.name }) };
    const summary = `${unit} is not running on ${name}`;
    return withError(
      fault("runtime-stopped", { subject, summary, evidence, detail }),
      yield* lastingError(node, found),
    );
  }
  if (found.state !== "running" && found.state !== "missing") {
    const { error, crashes, tail } = yield* wordsOf(node, found);
    evidence.push(...tail);
    const summary = `${unit} keeps exiting on ${name}`;
    const notes = { evidence, lookAgainInMs: 30 * SECOND };
    return withError(
      crashes
        ? fault("runtime-crash-looping", { subject, summary, evidence, detail: { unit } })
        : unsure(`${unit} is starting or stopping on ${name}`, "Wait for it.", notes),
      error,
    );
  }
  if (health.silence) {
    return found.state === "running"
      ? healthy(`${unit} runs on ${name}`)
      : skipped(`${name} has no unit ${unit}`);
  }
  const cause = readyMessage(node).includes("PLEG") ? "pleg-unhealthy" : "runtime-hung";
  const error = yield* whyItDoesNotServe(node, found);
  if (error) {
    const summary = `${unit} runs on ${name}, but does not serve its kubelet`;
    return withError(fault(cause, { subject, summary, evidence, detail: { unit } }), error);
  }
  return likely(cause, health, "It is not stopped, so starting it cannot help.", [found.seen]);
}

function* examine(health: NodeHealth): Inquiry<Verdict<Detail>> {
  const { name, node } = health;
  const unit = runtimeUnit(node);
  const removal = beingRemoved(node);
  if (removal) return removal;
  if (!unit) {
    if (health.silence) return skipped(`The runtime on ${name} has no unit of its own`);
    return likely("runtime-stopped", health, "It has no unit of its own that kubemend could start.", []);
  }
  return yield* orElse(judge(health, unit), ({ reason, remedy }) =>
    health.silence
      ? skipped(`The runtime on ${name} was not checked: ${reason}`)
      : likely("runtime-stopped", health, remedy, [reason]),
  );
}

export const runtimeStopped = defineFault({
  name: "runtime-stopped",
  title: "A node's container runtime is not running",
  page: "node",
  raises: ["KubeNodeNotReady", "KubeletPlegDurationHigh"],
  risk: "safe",
  causes: {
    "runtime-crash-looping": { title: "A node's container runtime keeps exiting", risk: "escalate" },
    "runtime-hung": { title: "A container runtime runs, but does not answer its kubelet", risk: "escalate" },
    "pleg-unhealthy": { title: "A kubelet cannot list its containers in time", risk: "escalate" },
  },
  layer: "runtime",
  explains: [...layersAbove("runtime"), "kubelet-stopped", "node-not-ready", "csr-pending"],
  detail: Detail,
  diagnose: (input) =>
    examineUnhealthy(input, {
      hasSymptom: ({ node, silence }) => silence !== undefined || blamesRuntime(node, input.now),
      otherwise: "No kubelet complains of its container runtime",
      examine,
    }),
  plan({ cause, subject: { name: node }, detail: { unit, alsoStart } }) {
    const permanentFix = [
      `Find what stopped it, with journalctl -u ${unit}, and keep the unit enabled, with Restart=always.`,
    ];
    if (cause !== "runtime-stopped") {
      const instructions = [
        `Starting it once more would not help. On ${node}, see the rest with:`,
        code(`journalctl -u ${unit} -n 50`),
      ];
      return { permanentFix, instructions };
    }
    const steps = [unit, alsoStart ?? []].flat().map((name) => startUnit({ node, unit: name }));
    return { steps, permanentFix };
  },
  *verify({ subject }) {
    const reporting = yield* kubeletReports(subject);
    const node = yield* nodeOf(subject);
    if (reporting.result !== "passed" || !node || lacksOnlyCni(node)) return reporting;
    const address = yield* read(freshPod({ node: subject.name }));
    return address === absent
      ? reporting
      : proved(`${subject.name} is Ready, and a new pod runs there at ${address}`);
  },
});
