import { z } from "zod";
import { absent } from "../../../../shared/domain/evidence.ts";
import { cniCredentials } from "../../../../shared/domain/facts/cni-state.ts";
import { nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import { fault, healthy, type Verdict } from "../../../../shared/domain/finding.ts";
import { type Inquiry, read } from "../../../../shared/domain/inquiry.ts";
import { definePlaybook } from "../../../../shared/domain/playbook.ts";
import { formatDuration, iso } from "../../../../shared/domain/time.ts";
import { agentOn, findCni } from "../overlay/records.ts";
import { Restart, restartOf, restartPlan } from "../restart.ts";
import { nameOf } from "../survey/survey.ts";
import { configFolder, forRefusals, newPodStarts, quoted } from "./refusals.ts";

const Detail = z.object({ node: z.string(), restart: Restart });
type Detail = z.infer<typeof Detail>;

// With "is forbidden" after the same prefix, the token is good and a right is missing.
const symptom = { cause: "cni-token-expired", words: /connection is unauthorized: Unauthorized/ };

export const cniTokenExpired = definePlaybook({
  name: "cni-token-expired",
  title: "The API server no longer accepts the token of Calico's CNI plugin",
  layer: "cni",
  explains: ["symptom"],
  settings: z.strictObject({}),
  detail: Detail,
  diagnose: (scene) =>
    forRefusals(scene, symptom, function* (refusal): Inquiry<Verdict<Detail>> {
      const [node, cni, folder] = [nameOf(refusal.node), yield* findCni(), yield* configFolder()];
      if (!cni || cni.name === "Flannel") return healthy(`No calico-node runs on ${node} to renew a token`);
      const credentials = yield* read(cniCredentials({ node, folder }));
      if (credentials === absent) return healthy(`${node} has no ${folder}/calico-kubeconfig`);
      const { writtenAt, expiresAt } = credentials;
      if (writtenAt > scene.now)
        return healthy(`The token on ${node} has been renewed during this diagnosis`);

      const expired = expiresAt !== undefined && expiresAt <= scene.now;
      return fault("cni-token-expired", {
        subject: nodeRef(refusal.node),
        summary: `The token of Calico's CNI plugin on ${node} ${expired ? "has expired" : "is no longer accepted"}, so new pods get no address`,
        evidence: [
          quoted(refusal),
          `${folder}/calico-kubeconfig was written ${formatDuration(scene.now - writtenAt)} ago.`,
          expired
            ? `Its token expired at ${iso(expiresAt)}.`
            : "Its token has not run out, so the pod, Secret or key behind it is gone.",
        ],
        detail: { node, restart: yield* restartOf(yield* agentOn(cni, node), "calico-node", node) },
      });
    }),
  plan: ({ detail }) =>
    restartPlan(
      [detail.restart],
      "Run a Calico that renews this token (v3.23.2 does, v3.23.0 does not), and do not set CALICO_MANAGE_CNI to false.",
    ),
  verify: ({ detail }) => newPodStarts(detail.node),
});
