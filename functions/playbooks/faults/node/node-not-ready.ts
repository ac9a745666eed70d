import { z } from "zod";
import { Advice, code } from "../../../../shared/domain/advice.ts";
import { type Node, nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import { fault, skipped, unsure, type Verdict } from "../../../../shared/domain/finding.ts";
import { type Inquiry, orElse } from "../../../../shared/domain/inquiry.ts";
import { layersAbove } from "../../../../shared/domain/playbook.ts";
import { commandsFor } from "../../distributions/index.ts";
import { isPrecise, withError } from "../../lib/errors/conclusion.ts";
import { errorIn } from "../../lib/errors/read-error.ts";
import { examineUnhealthy, type NodeHealth } from "../../lib/node/health.ts";
import { wordsOf } from "../../lib/node/unit-errors.ts";
import { beingRemoved, kubeletUnit, service } from "../../lib/node/units.ts";
import { blamesRuntime, mayBeStarting, otherTrouble, STARTS_WITHIN_MS } from "../../lib/nodes.ts";
import { defineFault } from "../define-fault.ts";

const Detail = z.object({ advice: Advice });
type Detail = z.infer<typeof Detail>;

/** A missing CNI and the pressure conditions have playbooks of their own. */
const reasonsOf = (node: Node) =>
  otherTrouble(node).filter((reason) => !/Pressure$|network not ready/.test(reason));

function* kubeletWords(node: Node) {
  return yield* wordsOf(node, yield* service(node, kubeletUnit(node)));
}

function* examine({ name, node }: NodeHealth, now: number): Inquiry<Verdict<Detail>> {
  const removal = beingRemoved(node);
  if (removal) return removal;
  const words = yield* orElse(kubeletWords(node), () => undefined);
  const { where, status } = commandsFor(node);
  const found = {
    subject: nodeRef(node),
    detail: { advice: [`${where}, see the rest with:`, code(status(kubeletUnit(node)))] },
  };
  if (words?.crashes) {
    const summary = `${name} is NotReady, and its kubelet exits soon after each start`;
    return withError(fault("node-not-ready", { ...found, summary, evidence: words.tail }), words.error);
  }
  if (blamesRuntime(node, now)) return skipped(`${name} complains of its container runtime`);

  const said = errorIn("kubelet", reasonsOf(node).join(", "));
  if (mayBeStarting(node, now)) {
    const notes = { evidence: [`Its kubelet says: ${said.line}`], lookAgainInMs: STARTS_WITHIN_MS };
    return unsure(`${name} has only just become NotReady`, "Let its kubelet start.", notes);
  }
  const error = !isPrecise(said) && isPrecise(words?.error) ? words?.error : said;
  return withError(fault("node-not-ready", { ...found, summary: `${name} is NotReady` }), error);
}

export const nodeNotReady = defineFault({
  name: "node-not-ready",
  title: "A kubelet reports that its node is not ready, and says why",
  page: "errors",
  alerts: ["KubeNodeNotReady"],
  raises: ["KubeNodeReadinessFlapping"],
  risk: "escalate",
  layer: "runtime",
  explains: layersAbove("runtime"),
  detail: Detail,
  diagnose: (input) =>
    examineUnhealthy(input, {
      hasSymptom: ({ node, silence }) => !silence && reasonsOf(node).length > 0,
      otherwise: "No kubelet gives a reason of its own for being NotReady",
      examine: (health) => examine(health, input.now),
    }),
  plan: ({ detail }) => ({
    instructions: detail.advice,
    permanentFix: ["Make the same change in the node's image, or in the installer's settings."],
  }),
});
