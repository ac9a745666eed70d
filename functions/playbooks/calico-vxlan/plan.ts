import type { Fault } from "../../../shared/domain/finding.ts";
import type { Proposal } from "../../../shared/domain/plan.ts";
import { describeSubject } from "../../../shared/domain/target.ts";
import { count } from "../../../shared/domain/text.ts";
import type { Change } from "./changes.ts";
import type { Detail } from "./detail.ts";
import { DEVICE } from "./switch.ts";

/** So many separate overrides were put there by a program, or on purpose. */
const MOST_CHANGES = 10;

const KUBESPRAY =
  "use Kubespray v2.18.0 or later, with calico_vxlan_mode: Always, calico_ipip_mode: Never and calico_network_backend: vxlan. " +
  'On v2.17, where a second run can drop the setting, add calico_node_extra_envs: { FELIX_VXLANENABLED: "true" }.';

const AT_INSTALL: Record<Detail["installer"], string> = {
  kubespray: `So that the next run of the installer keeps VXLAN on, ${KUBESPRAY}`,
  operator:
    "Keep encapsulation: VXLAN under spec.calicoNetwork.ipPools of the Installation, and no explicit false anywhere. " +
    "With the tigera-operator chart, from v3.28, set defaultFelixConfiguration: { enabled: true, vxlanEnabled: true }.",
  unknown: `If Kubespray installed this cluster, ${KUBESPRAY}`,
};

function atSource({ object, setting, owner }: Change): string {
  const what = describeSubject(object);
  if (owner) return `In ${owner.source}, make ${what} have ${setting}.`;
  return `Keep ${setting} wherever the manifest of ${what} is stored.`;
}

function permanentFix({ changes, installer }: Detail): string {
  // Kubespray writes `default` itself, from its variables.
  const stored = changes.filter(
    ({ object, owner }) => owner || installer !== "kubespray" || object.name !== "default",
  );
  const atInstall =
    installer !== "operator" && changes.every(({ owner }) => owner) ? [] : [AT_INSTALL[installer]];
  return [...stored.slice(0, MOST_CHANGES).map(atSource), ...atInstall].join(" ");
}

function byHand(change: Change): string[] {
  const { object, owner, obstacle, commands } = change;
  if (!owner) return [...(obstacle ? [obstacle] : []), ...commands];
  const ownership = `${describeSubject(object)} belongs to ${owner.name}, which would put back an edit made in the cluster.`;
  return [`${ownership} ${atSource(change)}`, ...(obstacle ? [obstacle] : [])];
}

export function planRepair({ detail }: Fault<Detail>): Proposal {
  const { changes, nodeCount, atOnce } = detail;
  const instructions = changes.slice(0, MOST_CHANGES).flatMap(byHand);
  const fix = { permanentFix: permanentFix(detail) };
  if (changes.length > MOST_CHANGES) {
    const tooMany = `${changes.length} objects turn VXLAN off. Find out what made them before changing any. The first ${MOST_CHANGES}:`;
    return { ...fix, instructions: [tooMany, ...instructions] };
  }
  // A controller reverts an edit within seconds, so even a stop-gap would only restart Felix twice.
  if (changes.some(({ owner, obstacle }) => obstacle || owner?.kind === "controller"))
    return { ...fix, instructions };

  const steps = changes.flatMap((change) => change.steps);
  const cautions = [
    changes.some(({ rollsPods }) => rollsPods)
      ? `Every calico-node pod is replaced, ${atOnce} at a time.`
      : `Felix restarts inside its container on ${count(nodeCount, "node")}. No pod is replaced.`,
    `An undo makes Felix delete ${DEVICE} again, which brings the outage back.`,
  ];
  const owner = changes.find((change) => change.owner)?.owner;
  if (!owner) return { ...fix, steps, risk: "safe", cautions };

  const stopGap = `This is a stop-gap: ${owner.name} may revert it at its next sync or upgrade, and kubemend will then not repeat it.`;
  return {
    ...fix,
    instructions,
    steps,
    risk: "approve",
    ends: "mitigated",
    once: true,
    cautions: [stopGap, ...cautions],
  };
}
