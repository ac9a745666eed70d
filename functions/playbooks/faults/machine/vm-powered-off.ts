import { z } from "zod";
import { absent } from "../../../../shared/domain/evidence.ts";
import { machines } from "../../../../shared/domain/facts/machines.ts";
import { addressOf, conditionOf, isReady, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { VmRef, vmOfNode } from "../../../../shared/domain/facts/vmware.ts";
import {
  expected,
  fault,
  healthy,
  notApplicable,
  skipped,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import { attempt, type Inquiry, need, read, readList } from "../../../../shared/domain/inquiry.ts";
import { type Context, forEach, layersAbove } from "../../../../shared/domain/playbook.ts";
import { disproved, proved, unproved } from "../../../../shared/domain/proof.ts";
import { powerOnVm } from "../../../../shared/domain/steps/machines.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { Duration, formatTime, MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import { remediationOf } from "../../lib/machine/joining.ts";
import { defineFault } from "../define-fault.ts";

const Settings = z.strictObject({ providerGrace: Duration.prefault("3m") });
const Detail = z.object({
  vm: VmRef,
  node: z.string(),
  address: z.string().optional(),
  takenBy: z.array(z.string()),
});
type Detail = z.infer<typeof Detail>;

function* examine(
  node: Node,
  cluster: Node[],
  { now, settings }: Context<z.infer<typeof Settings>>,
): Inquiry<Verdict<Detail>> {
  const { name } = node.metadata;
  const vm = yield* read(vmOfNode({ node: name }));
  if (vm === absent) return notApplicable(`No configured vCenter has the VM of ${name}`);
  if (vm.connection !== "connected") {
    const summary = `vCenter shows the VM of ${name} as ${vm.connection}, so its power state is not known`;
    return unsure(summary, "Check its ESXi host in vCenter.");
  }
  if (vm.power === "poweredOn") return healthy(`The VM of ${name} is powered on`);

  const state = `The VM of ${name} is ${vm.power === "suspended" ? "suspended" : "powered off"}`;
  const last = vm.lastPowerEvent;
  const evidence = last
    ? [`Its last power event is ${last.name}, by ${last.by || "vCenter itself"}, at ${formatTime(last.at)}`]
    : [];
  const machine = (yield* readList(machines())).find((candidate) => candidate.node === name);
  if (machine?.deleting) return expected(`${state}, because its Machine is being deleted`, { evidence });
  if (machine && (yield* remediationOf(machine)))
    return expected(`${state}, and a MachineHealthCheck is replacing it`, { evidence });

  const ready = conditionOf(node, "Ready");
  const downMs = isReady(node) ? 0 : now - Date.parse(ready?.lastTransitionTime ?? "");
  if (machine?.provider === "vsphere" && !machine.paused && downMs < settings.providerGrace) {
    const summary = `${state}. The vSphere provider powers its VMs on by itself, so it goes first`;
    return unsure(summary, "Check that the provider's controller is running.", {
      evidence,
      lookAgainInMs: 20 * SECOND,
    });
  }

  const address = addressOf(node);
  const rivals = cluster.filter(
    (other) => other !== node && isReady(other) && address && addressOf(other) === address,
  );
  const takenBy = [...new Set([...vm.addressTakenBy, ...rivals.map(({ metadata }) => metadata.name)])];
  return fault("vm-powered-off", {
    subject: { kind: "VirtualMachine", namespace: vm.ref.vcenter, name: vm.ref.name, uid: vm.ref.uuid },
    summary: takenBy.length > 0 ? `${state}, and ${listOf(takenBy)} has taken its address ${address}` : state,
    evidence,
    detail: { vm: vm.ref, node: name, address, takenBy },
  });
}

export const vmPoweredOff = defineFault({
  name: "vm-powered-off",
  title: "A node's VM is powered off or suspended",
  page: "machine",
  raises: ["KubeNodeNotReady", "KubeNodeUnreachable"],
  risk: "approve",
  layer: "machine",
  explains: layersAbove("machine"),
  settings: Settings,
  detail: Detail,

  *diagnose(context) {
    const listed = yield* attempt(nodes());
    const cluster = listed.state === "present" ? listed.value : [];
    // vCenter tells of a power-off most of a minute before the Node's status shows it.
    const told = context.signals.some(({ source }) => source === "vcenter");
    const isTarget = (name: string) =>
      context.targets.some((target) => target.kind === "node" && target.name === name);
    const suspects = new Map(
      cluster
        .filter(({ metadata }) => context.nodes.includes(metadata.name))
        .filter(
          (node) =>
            context.unresolved?.["vm-powered-off"]?.includes(node.metadata.name) ||
            conditionOf(node, "Ready")?.status === "Unknown" ||
            (told && isTarget(node.metadata.name)),
        )
        .map((node) => [node.metadata.name, node]),
    );
    if (suspects.size === 0) return skipped("No node has gone silent");
    return yield* forEach<Detail>([...suspects.keys()], function* (name) {
      const node = suspects.get(name);
      return node ? yield* examine(node, cluster, context) : skipped(`${name} is gone`);
    });
  },

  plan({ detail: { takenBy, ...input } }) {
    const permanentFix = [
      "Turn on vSphere HA, add a MachineHealthCheck, and limit who may power the cluster's VMs off.",
    ];
    if (takenBy.length > 0) {
      const instructions = [
        `Powering it on would put two hosts on ${input.address}. Replace the node, or free its address first.`,
      ];
      return { permanentFix, instructions };
    }
    const cautions = [
      "Someone may have powered it off on purpose.",
      "Undo shuts the guest down, which takes the node out again.",
    ];
    return { steps: [powerOnVm(input)], once: true, permanentFix, cautions };
  },

  *verify({ detail: { node: name } }, { now, appliedAt }) {
    const retry = { retryInMs: 3 * SECOND };
    const vm = yield* need(vmOfNode({ node: name }));
    if (vm.power !== "poweredOn") return disproved(`The VM of ${name} is not running`, retry);
    const node = (yield* need(nodes())).find(({ metadata }) => metadata.name === name);
    // A slow boot is no reason to shut the guest down again, so this stays unknown and never fails.
    if (!node || !isReady(node)) return unproved(`The VM is running, and ${name} is not Ready yet`, retry);
    // A Ready from before the power-off lasts for 50 s.
    const turnedAt = Date.parse(conditionOf(node, "Ready")?.lastTransitionTime ?? "");
    if (turnedAt >= appliedAt - 5 * SECOND || now - appliedAt > MINUTE)
      return proved(`The VM is running, and ${name} is Ready`);
    return unproved(`The VM is running, and ${name} has yet to show that its Ready is new`, retry);
  },
  proofTimeMs: () => 5 * MINUTE,
});
