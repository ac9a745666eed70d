import { calicoNodeSet } from "../../../../shared/domain/facts/calico.ts";
import { isReady, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { type DaemonSet, daemonSets } from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, need, readList } from "../../../../shared/domain/inquiry.ts";
import { cniSets } from "../../cni/index.ts";
import { distributionOf } from "../../distributions/index.ts";
import { lacksNetwork } from "../nodes.ts";
import type { CniChoice } from "../servers.ts";
import { chosenCni } from "../servers.ts";
import type { HostFiles } from "./calico-files.ts";
import { calicoInstallState, isInstallAtFault } from "./calico-install.ts";

/** Why some kubelets say that their network plugin is not ready. They all use the same words. */
export type Situation = { nodes: Node[]; waiting: Node[] } & (
  | { is: "networked" }
  /** This CNI's install is unfinished, which has a playbook of its own. */
  | { is: "half-installed"; cni: string }
  /** A CNI has come, with this DaemonSet or by other means, and has not reached these nodes. */
  | { is: "arrived"; set?: DaemonSet }
  | { is: "awaited"; choice: CniChoice; hosts: HostFiles[] }
);

export function* cniSituation(input: { now: number; thorough: boolean }): Inquiry<Situation> {
  const list = yield* need(nodes());
  const found = { nodes: list, waiting: list.filter(lacksNetwork) };
  if (found.waiting.length === 0) return { ...found, is: "networked" };

  const [sets, calico] = yield* all([readList(daemonSets()), calicoInstallState(input)]);
  const unfinished = calico.is === "unfinished" && isInstallAtFault(calico);
  if (unfinished || calico.is === "locked") return { ...found, is: "half-installed", cni: "Calico" };
  const set = calicoNodeSet(sets) ?? cniSets(sets)[0];
  if (set || list.some(isReady)) return { ...found, is: "arrived", set };
  return {
    ...found,
    is: "awaited",
    choice: chosenCni(distributionOf(list), list),
    hosts: calico.is === "absent" ? calico.hosts : [],
  };
}
