import { z } from "zod";
import { Advice } from "../../../../shared/domain/advice.ts";
import { kubeletCallError } from "../../../../shared/domain/facts/node-health.ts";
import { nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import { ifKnown } from "../../lib/control-plane/survey.ts";
import { isPrecise, withError } from "../../lib/errors/conclusion.ts";
import { errorIn } from "../../lib/errors/read-error.ts";
import { survey } from "../../lib/network/survey.ts";
import { type NodeHealth, nodeHealth } from "../../lib/node/health.ts";
import { defineFault } from "../define-fault.ts";

const Detail = z.object({ instructions: Advice });
type Detail = z.infer<typeof Detail>;

/** A host's name and port, and the address that was dialled for it. A proxy has another port. */
const BY_NAME = /"https:\/\/(?![\d.]+:)([\w.-]+):(\d+)\/.*dial tcp \[?([\da-f.:]+?)]?:\2: /;
const TIMED_OUT = /no answer|timeout|did not \w+ within/;

function* examine({ name, node }: NodeHealth): Inquiry<Verdict<Detail> | undefined> {
  const said = yield* ifKnown(kubeletCallError({ node: name }));
  if (said === null) return healthy(`The API server reads logs on ${name}`, { about: [name] });
  if (!said) return undefined;
  const found = (why: string, instructions: Advice, evidence = [said]) =>
    fault("kubelet-calls-fail", {
      subject: nodeRef(node),
      about: [name],
      blinds: true,
      summary: `The API server cannot call the kubelet on ${name}, so logs and exec fail there${why}`,
      evidence,
      detail: { instructions },
    });

  const [, host, , dialled] = BY_NAME.exec(said) ?? [];
  if (dialled && !node.status.addresses.some(({ address }) => address === dialled))
    return found(`: the name ${host} resolves to ${dialled}, which is not that node's address`, [
      `Correct ${host} in DNS or in /etc/hosts on the control plane, and restart the API server. Or give it --kubelet-preferred-address-types=InternalIP.`,
    ]);

  // A closed port is traced, which names the rule.
  const error = errorIn("The API server", said);
  return isPrecise(error) ? withError(found("", [], []), error) : undefined;
}

export const kubeletCallsFail = defineFault({
  name: "kubelet-calls-fail",
  title: "A name, a certificate or a right keeps the API server from calling a kubelet",
  page: "node",
  risk: "escalate",
  layer: "symptom",
  detail: Detail,
  *diagnose(input) {
    const { lacks } = yield* survey(input);
    // A call that has timed out would only do so again.
    const wasRefused = (name: string) => lacks.has(name) && !TIMED_OUT.test(lacks.get(name)?.reason ?? "");
    const failedEarlier = input.unresolved?.["kubelet-calls-fail"] ?? [];
    const suspects = (yield* nodeHealth()).filter(
      ({ name, silence }) =>
        (wasRefused(name) || (failedEarlier.includes(name) && input.nodes.includes(name))) && !silence,
    );
    const found = (yield* all(suspects.map(examine))).flatMap((one) => one ?? []);
    return found.length > 0
      ? found
      : skipped("No name, certificate or right has kept a probe from a kubelet");
  },
  plan: ({ detail }) => ({
    instructions: detail.instructions,
    permanentFix: ["Make the same change in the installer's settings."],
  }),
});
