import { nodes } from "../../../shared/domain/facts/nodes.ts";
import { type DaemonSet, daemonSets } from "../../../shared/domain/facts/workloads.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import { all, readList } from "../../../shared/domain/inquiry.ts";
import { distributionOf } from "../distributions/index.ts";
import type { Cni, RunningCni } from "../lib/adapters.ts";
import { antrea } from "./antrea.ts";
import { calico } from "./calico/index.ts";
import { canal } from "./canal.ts";
import { cilium } from "./cilium.ts";
import { flannel } from "./flannel.ts";
import { multus, otherCnis } from "./others.ts";

/** The first that is found in a cluster is its CNI. Canal has Calico's agent, so it comes before Calico. */
export const CNIS: readonly Cni[] = [canal, calico, flannel, cilium, antrea, ...otherCnis];

/** All that put a config in the CNI folder, or that an alert about the pod network may name. */
export const CNI_PLUGINS: readonly Cni[] = [...CNIS, multus];

/** These write to the CNI folder too, or are named like an agent, and give no pod an address by themselves. */
const ADD_ON =
  /multus|whereabouts|istio|linkerd|kuma|sriov|envoy|windows|kubemend|node-init|termination-handler/;

export function isAgentOf({ agent }: Cni, { metadata: { name } }: DaemonSet): boolean {
  return agent.test(name) && !ADD_ON.test(name);
}

/** The DaemonSets that are a CNI's agent, whether or not kubemend knows that CNI. */
export function cniSets(sets: DaemonSet[]): DaemonSet[] {
  const writesConfig = ({ metadata, spec }: DaemonSet) =>
    !ADD_ON.test(metadata.name) &&
    spec.template.spec.volumes.some(({ hostPath }) => /\/cni\/net\.d\/?$/.test(hostPath?.path ?? ""));
  return sets.filter((set) => CNIS.some((cni) => isAgentOf(cni, set)) || writesConfig(set));
}

export function* findCni(): Inquiry<RunningCni | undefined> {
  const [sets, cluster] = yield* all([readList(daemonSets()), readList(nodes())]);
  const distribution = distributionOf(cluster);
  const running = CNIS.flatMap((cni) => {
    const set = sets.find((one) => isAgentOf(cni, one) && one.status.desiredNumberScheduled > 0);
    const found = cni.find ? cni.find(sets, cluster, distribution) : set && { set };
    return found ? { ...cni, ...found, distribution } : [];
  });
  // One without a DaemonSet is only inferred from the distribution's flags.
  return running.find(({ set }) => set) ?? running[0];
}

export const cniNamed = (name: string | undefined): Cni | undefined => CNIS.find((cni) => cni.name === name);
