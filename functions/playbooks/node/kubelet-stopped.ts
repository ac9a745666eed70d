import { z } from "zod";
import { isControlPlane, nodeRef } from "../../../shared/domain/facts/nodes.ts";
import { fault, unsure, type Verdict } from "../../../shared/domain/finding.ts";
import { type Inquiry, orElse } from "../../../shared/domain/inquiry.ts";
import { definePlaybook, layersAbove } from "../../../shared/domain/playbook.ts";
import { startUnit } from "../../../shared/domain/steps/units.ts";
import { MINUTE, SECOND } from "../../../shared/domain/time.ts";
import { kubeletReports } from "./proof.ts";
import { beingRemoved, distributionOf, kubeletUnit, lastWords, masked, service } from "./services.ts";
import { examineSick, isUnknown, type Patient } from "./symptoms.ts";

const Detail = z.object({
  unit: z.string(),
  enabled: z.boolean(),
  /** The unit also runs etcd or the API server. */
  runsControlPlane: z.boolean(),
});
type Detail = z.infer<typeof Detail>;

const lookAt = (unit: string, node: string) =>
  `On ${node}, run: systemctl status ${unit}; journalctl -u ${unit} -n 50`;

function* judge({ name, node, silence = "" }: Patient): Inquiry<Verdict<Detail>> {
  const unit = kubeletUnit(node);
  const found = yield* service(node, unit);
  const subject = nodeRef(node);
  const evidence = [silence, found.seen];
  const detail = {
    unit,
    enabled: found.unit.fileState.startsWith("enabled"),
    runsControlPlane: isControlPlane(node) && distributionOf(node) !== undefined,
  };
  switch (found.state) {
    case "masked":
      return masked(name, found);
    case "missing":
      return unsure(
        `The kubelet on ${name} is silent, and there is no unit ${unit}`,
        `Find out what runs the kubelet on ${name}.`,
        { evidence },
      );
    case "stopped":
      return fault("kubelet-stopped", {
        subject,
        summary: `${unit} is not running on ${name}`,
        evidence,
        detail,
      });
    case "crash-looping":
      evidence.push(...(yield* lastWords(name, unit)));
      return fault("kubelet-crash-looping", {
        subject,
        summary: `${unit} keeps exiting on ${name}`,
        evidence,
        detail,
      });
    case "changing":
      return unsure(`${unit} is starting or stopping on ${name}`, lookAt(unit, name), {
        evidence,
        lookAgainInMs: 30 * SECOND,
      });
    case "running": {
      evidence.push(...(yield* lastWords(name, unit)));
      const summary = `${unit} runs on ${name}, but does not report to the API server`;
      // Leases also go stale while the API server restarts, so only Unknown is worth a person's time.
      const notes = isUnknown(node) ? { cause: "kubelet-cut-off", subject } : { lookAgainInMs: 30 * SECOND };
      return unsure(summary, `Check its way to the API server. ${lookAt(unit, name)}`, {
        evidence,
        ...notes,
      });
    }
  }
}

function* examine(patient: Patient): Inquiry<Verdict<Detail>> {
  const { name, node, silence = "" } = patient;
  return (
    beingRemoved(node) ??
    (yield* orElse(judge(patient), ({ reason, remedy }) =>
      unsure(`The kubelet on ${name} is silent, and has probably stopped`, remedy, {
        cause: "kubelet-stopped",
        subject: nodeRef(node),
        evidence: [silence, reason],
        instructions: [lookAt(kubeletUnit(node), name)],
      }),
    ))
  );
}

export const kubeletStopped = definePlaybook({
  name: "kubelet-stopped",
  title: "A node's kubelet is not running",
  layer: "runtime",
  explains: [...layersAbove("runtime"), "csr-pending"],
  settings: z.strictObject({}),
  detail: Detail,
  diagnose: (scene) =>
    examineSick(scene, {
      hasSymptom: ({ silence }) => silence !== undefined,
      otherwise: "The kubelets report to the API server",
      examine,
    }),
  plan({ cause, subject: { name: node }, detail: { unit, enabled, runsControlPlane } }) {
    if (cause === "kubelet-crash-looping") {
      const instructions = [`Starting it once more would not help. ${lookAt(unit, node)}`];
      return { permanentFix: `Mend what the journal of ${unit} names.`, instructions };
    }
    return {
      steps: [startUnit({ node, unit })],
      risk: runsControlPlane ? "approve" : "safe",
      cautions: runsControlPlane ? [`${unit} also starts this node's etcd member and API server.`] : [],
      permanentFix: enabled
        ? `Find what stopped it, with journalctl -u ${unit}, and keep Restart=always in the unit.`
        : `The unit does not start at boot. Run systemctl enable ${unit}, and enable it in the node's image.`,
    };
  },
  verify: ({ subject }) => kubeletReports(subject),
  proofTimeMs: ({ detail }) => (detail.unit === "kubelet" ? 2 : 6) * MINUTE,
});
