import { clusterActivity, isNamed, type Machine, machines } from "../../../shared/domain/facts/machines.ts";
import { nodes } from "../../../shared/domain/facts/nodes.ts";
import { hostsEnteringMaintenance } from "../../../shared/domain/facts/vmware.ts";
import { type Inquiry, readList } from "../../../shared/domain/inquiry.ts";
import { HANDS_OFF, type StandDown, type StandDownContext } from "../../../shared/domain/stand-down.ts";
import { announceAddress, replaceMachine } from "../../../shared/domain/steps/machines.ts";
import { describeSubject } from "../../../shared/domain/target.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { handsOffStandDown } from "./hands-off.ts";

/** The Machines that the remaining steps would touch. */
function* touchedMachines({ target, remaining, nodes: touched }: StandDownContext): Inquiry<Machine[]> {
  const joining = target.kind === "machine" ? target.machine : undefined;
  const uids = remaining.flatMap(
    ({ action, input, object }) =>
      (action === replaceMachine.action ? object?.uid : announceAddress.input.safeParse(input).data?.uid) ??
      [],
  );
  if (!joining && touched.length === 0 && uids.length === 0) return [];
  return (yield* readList(machines())).filter(
    (machine) =>
      uids.includes(machine.uid) ||
      (joining && isNamed(machine, joining)) ||
      (machine.node && touched.includes(machine.node)),
  );
}

/** A management cluster also answers for Clusters that it has no kubeconfig for. Those have no Node in it. */
function* ownActivity({ target }: StandDownContext) {
  const busy = (yield* readList(clusterActivity())).filter(
    ({ paused, rollingOut }) => paused || rollingOut.length > 0,
  );
  if (busy.length === 0) return [];
  const joining = target.kind === "machine" ? target.machine : undefined;
  const here = new Set(joining ? [] : (yield* readList(nodes())).map(({ metadata }) => metadata.name));
  const own = (yield* readList(machines())).filter((machine) =>
    joining ? isNamed(machine, joining) : machine.node && here.has(machine.node),
  );
  return busy.filter(({ namespace, name }) =>
    own.some((machine) => machine.namespace === namespace && machine.clusterName === name),
  );
}

const clusterApiAtWork: StandDown = {
  name: "cluster-api",
  *check(context) {
    for (const { namespace, name, paused, rollingOut } of yield* ownActivity(context)) {
      if (paused) return `Cluster ${namespace}/${name} is paused in Cluster API`;
      // A Machine that cannot join is what holds a rollout up, so its repair cannot wait for the end of it.
      if (context.target.kind !== "machine")
        return `Cluster API is rolling out ${listOf(rollingOut.map(describeSubject))}`;
    }
    return undefined;
  },
};

const machineHandsOff: StandDown = {
  name: `the ${HANDS_OFF} annotation on Machines`,
  alsoStops: handsOffStandDown.alsoStops,
  *check(context) {
    const marked = (yield* touchedMachines(context)).find(({ handsOff }) => handsOff);
    return marked && `Machine ${marked.name} has the annotation ${HANDS_OFF}`;
  },
};

const machineHeld: StandDown = {
  name: "machine",
  *check(context) {
    const ours = context.remaining
      .filter(({ action }) => action === "replace-machine")
      .map(({ object }) => object?.uid);
    for (const { name, uid, deleting, paused, skipRemediation } of yield* touchedMachines(context)) {
      // After a crash, the deletion may be this plan's own, which the step then finds done.
      if (deleting && ours.includes(uid)) continue;
      if (deleting) return `Machine ${name} is being deleted`;
      if (paused) return `Machine ${name} is paused in Cluster API`;
      if (skipRemediation) return `Machine ${name} has the annotation cluster.x-k8s.io/skip-remediation`;
    }
    return undefined;
  },
};

const hostMaintenance: StandDown = {
  name: "esxi-maintenance",
  *check({ nodes: touched }) {
    if (touched.length === 0) return undefined;
    for (const host of yield* readList(hostsEnteringMaintenance())) {
      const node = touched.find((name) => host.nodes.includes(name));
      if (node) return `ESXi host ${host.name}, which runs ${node}, is entering maintenance`;
    }
    return undefined;
  },
};

export const machineStandDowns = [machineHandsOff, clusterApiAtWork, machineHeld, hostMaintenance];
