import { reclaim } from "../../shared/clients/commands/node-health.ts";
import { SigningRequest, stateOf } from "../../shared/clients/kube/certificate-requests.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { approveCertificate, reclaimDisk } from "../../shared/domain/steps/node-health.ts";
import { crictlOn } from "../probes/crictl.ts";
import { applied, defineAction, drifted, pending } from "../worker/action.ts";

export const nodeHealthActions = [
  defineAction(reclaimDisk, {
    repeat: "harmless",
    observe: async (_, { receipt }) => (receipt ? applied() : pending()),
    async apply({ node, what }, { nodes, kube }) {
      await nodes.shell({ node }).run(reclaim(what, await crictlOn(kube, node)));
      return { cleared: what };
    },
  }),

  defineAction(approveCertificate, {
    repeat: "conditional",
    atomic: true,
    dryRun: "apply",
    async observe({ request }, { kube }) {
      const live = await kube.getObject(request, SigningRequest);
      if (live === absent || live.metadata.uid !== request.uid) return drifted(`${request.name} is gone`);
      const state = stateOf(live);
      if (state === "refused") return drifted(`${request.name} has been denied, or could not be signed`);
      return (state === "pending" ? pending : applied)(live.metadata.resourceVersion);
    },
    apply({ request }, { kube, version, incidentId }) {
      const message = `Approved through kubemend, incident ${incidentId}`;
      const conditions = [{ type: "Approved", status: "True", reason: "KubemendApproved", message }];
      return kube.patch(request, version, { merge: { status: { conditions } } }, { subresource: "approval" });
    },
  }),
];
