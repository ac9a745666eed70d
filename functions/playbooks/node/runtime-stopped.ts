import { z } from "zod";
import { absent } from "../../../shared/domain/evidence.ts";
import { freshPod } from "../../../shared/domain/facts/node-health.ts";
import { nodeRef } from "../../../shared/domain/facts/nodes.ts";
import {
  fault,
  healthy,
  type NoFault,
  skipped,
  unsure,
  type Verdict,
} from "../../../shared/domain/finding.ts";
import { type Inquiry, orElse, read } from "../../../shared/domain/inquiry.ts";
import { definePlaybook, layersAbove } from "../../../shared/domain/playbook.ts";
import { proved } from "../../../shared/domain/proof.ts";
import { startUnit } from "../../../shared/domain/steps/units.ts";
import { plainLine } from "../../../shared/domain/text.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { kubeletReports, lacksOnlyCni, nodeOf } from "./proof.ts";
import { beingRemoved, kubeletUnit, lastWords, masked, runtimeUnit, service } from "./services.ts";
import { examineSick, type Patient, readyMessage } from "./symptoms.ts";

const RUNTIME_TROUBLE = /container runtime is down|PLEG is not healthy/;

const Detail = z.object({
  unit: z.string(),
  /** A kubelet that starts without its runtime exits, and may have been left stopped. */
  alsoStart: z.string().optional(),
});
type Detail = z.infer<typeof Detail>;

const complains = ({ node, silence }: Patient) => !silence && RUNTIME_TROUBLE.test(readyMessage(node));

const symptomOf = ({ name, node, silence }: Patient) =>
  silence ?? `The kubelet on ${name} says: ${plainLine(readyMessage(node), 300)}`;

function likely(cause: string, patient: Patient, remedy: string, seen: string[]): NoFault {
  const { name, node } = patient;
  const unit = runtimeUnit(node) ?? kubeletUnit(node);
  return unsure(`The container runtime on ${name} does not answer its kubelet`, remedy, {
    cause,
    subject: nodeRef(node),
    evidence: [symptomOf(patient), ...seen],
    instructions: [
      `On ${name}, run: crictl --timeout 10s info; journalctl -u ${unit} -n 50`,
      `If it hangs, look for processes in state D and for a hung mount. Then: systemctl restart ${unit}`,
    ],
  });
}

function* judge(patient: Patient, unit: string): Inquiry<Verdict<Detail>> {
  const { name, node } = patient;
  const found = yield* service(node, unit);
  const subject = nodeRef(node);
  const evidence = [symptomOf(patient), found.seen];
  if (found.state === "masked") return masked(name, found);
  if (found.state === "stopped") {
    const kubelet = yield* service(node, kubeletUnit(node));
    if (kubelet.state === "masked") return masked(name, kubelet);
    const detail = { unit, ...(kubelet.state === "stopped" && { alsoStart: kubelet.unit.name }) };
    return fault("runtime-stopped", {
      subject,
      summary: `${unit} is not running on ${name}`,
      evidence,
      detail,
    });
  }
  if (found.state === "crash-looping") {
    evidence.push(...(yield* lastWords(name, unit)));
    const summary = `${unit} keeps exiting on ${name}`;
    return fault("runtime-crash-looping", { subject, summary, evidence, detail: { unit } });
  }
  if (found.state === "changing") {
    const notes = { evidence, lookAgainInMs: 30 * SECOND };
    return unsure(`${unit} is starting or stopping on ${name}`, "Wait for it.", notes);
  }
  if (!complains(patient)) {
    return found.state === "running"
      ? healthy(`${unit} runs on ${name}`)
      : skipped(`${name} has no unit ${unit}`);
  }
  const cause = readyMessage(node).includes("PLEG") ? "pleg-unhealthy" : "runtime-hung";
  return likely(cause, patient, "It is not stopped, so starting it cannot help.", [found.seen]);
}

function* examine(patient: Patient): Inquiry<Verdict<Detail>> {
  const { name, node } = patient;
  const unit = runtimeUnit(node);
  const removal = beingRemoved(node);
  if (removal) return removal;
  if (!unit) {
    if (!complains(patient)) return skipped(`The runtime on ${name} has no unit of its own`);
    return likely("runtime-stopped", patient, "It has no unit of its own that kubemend could start.", []);
  }
  return yield* orElse(judge(patient, unit), ({ reason, remedy }) =>
    complains(patient)
      ? likely("runtime-stopped", patient, remedy, [reason])
      : skipped(`The runtime on ${name} was not checked: ${reason}`),
  );
}

export const runtimeStopped = definePlaybook({
  name: "runtime-stopped",
  title: "A node's container runtime is not running",
  layer: "runtime",
  explains: [...layersAbove("runtime"), "kubelet-stopped", "csr-pending"],
  settings: z.strictObject({}),
  detail: Detail,
  diagnose: (scene) =>
    examineSick(scene, {
      hasSymptom: (patient) => patient.silence !== undefined || complains(patient),
      otherwise: "No kubelet complains of its container runtime",
      examine,
    }),
  plan({ cause, subject: { name: node }, detail: { unit, alsoStart } }) {
    const permanentFix = `Mend what journalctl -u ${unit} names, and keep the unit enabled, with Restart=always.`;
    if (cause === "runtime-crash-looping") {
      const instructions = [
        `Starting it once more would not help. On ${node}, run: journalctl -u ${unit} -n 50`,
      ];
      return { permanentFix, instructions };
    }
    const steps = [unit, alsoStart ?? []].flat().map((name) => startUnit({ node, unit: name }));
    return { steps, risk: "safe", permanentFix };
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
