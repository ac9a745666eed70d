import { code } from "../../../../shared/domain/advice.ts";
import { type ManifestObject, WRAPPER } from "../../../../shared/domain/facts/install.ts";
import type { Fault } from "../../../../shared/domain/finding.ts";
import type { Step } from "../../../../shared/domain/plan.ts";
import { setFilesAside } from "../../../../shared/domain/steps/host-network.ts";
import { createObject, restartPod, setField } from "../../../../shared/domain/steps/objects.ts";
import { finishInstall } from "../../cni/calico/installers.ts";
import type { Remediation } from "../../lib/remediation.ts";
import { type Detail, NUDGE } from "./detail.ts";
import { finishesInstall } from "./repair.ts";

const GATE_THE_PIPELINE = [
  "Let an installer's job finish, or reset the cluster after one was cancelled. Gate the pipeline on:",
  code("kubemend wait --for network"),
];

/** Deleting a CRD deletes its objects, deleting a namespace its contents, and a pool may be in use by then. */
const KEPT = ["CustomResourceDefinition", "IPPool", "Namespace"];

function creation({ object, body }: ManifestObject): Step {
  return {
    ...createObject({ object, body, purpose: "from the manifest" }),
    undoable: !KEPT.includes(object.kind),
  };
}

function nudging({ set, from }: NonNullable<Detail["nudge"]>): Step {
  const step = setField({
    object: set,
    path: ["metadata", "annotations", NUDGE],
    from,
    to: `${(Number(from) || 0) + 1}`,
  });
  return {
    ...step,
    summary: `Annotate DaemonSet ${set.name}, so that its controller tries again to create pods`,
  };
}

export function planRepair({ detail }: Fault<Detail>): Remediation {
  const { create, restart, nudge, wrappers, advice, unmatched } = detail;
  const installer = finishInstall(detail.installer);
  const permanentFix = [...GATE_THE_PIPELINE, ...installer.permanentFix];
  if (finishesInstall(detail)) {
    return {
      steps: [...create.map(creation), ...(nudge ? [nudging(nudge)] : []), ...restart.map(restartPod)],
      risk: unmatched ? "approve" : "safe",
      cautions: [
        ...(unmatched
          ? [
              "Nothing in the cluster states a Calico version, so check that the manifest is the one that was being applied.",
            ]
          : []),
        ...(create.some(({ object }) => KEPT.includes(object.kind))
          ? ["An undo leaves CRDs, namespaces and IP pools in place."]
          : []),
      ],
      ...(advice.length > 0 && { instructions: advice }),
      permanentFix,
    };
  }
  const instructions = [...advice, ...installer.instructions];
  if (wrappers.length === 0) return { instructions, permanentFix };
  return {
    steps: wrappers.map(({ node, folder, sha256 }) =>
      setFilesAside({ node, folder, files: [{ name: WRAPPER, sha256 }] }),
    ),
    ends: "escalated",
    cautions: [`This starts no network. It only keeps ${WRAPPER} from failing the installer's next run.`],
    instructions,
    permanentFix,
  };
}
