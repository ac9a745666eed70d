import { isControlPlane, isReady, nodes } from "../../../shared/domain/facts/nodes.ts";
import { type Inquiry, need } from "../../../shared/domain/inquiry.ts";

export interface NodeAvailability {
  /** On the store's clock, from before the request was sent. */
  readAt: number;
  controlPlane: string[];
  /** Not Ready, or cordoned, by whoever. */
  outOfService: string[];
  notReady: string[];
}

export function* readNodeAvailability(readAt: number): Inquiry<NodeAvailability> {
  const all = yield* need(nodes());
  const names = (wanted: typeof isReady) => all.filter(wanted).map(({ metadata }) => metadata.name);
  return {
    readAt,
    controlPlane: names(isControlPlane),
    outOfService: names((node) => !isReady(node) || node.spec.unschedulable === true),
    notReady: names((node) => !isReady(node)),
  };
}
