import { z } from "zod";
import type { Policy } from "../../../shared/domain/policy.ts";
import type { RecordKind, StoreReader } from "../../../shared/store/store.ts";
import type { Change } from "../incidents/change.ts";
import { followUpJob } from "../incidents/leftovers.ts";
import type { NodeAvailability } from "./node-availability.ts";

/** A node that a plan took out of service. It stays taken, whatever becomes of the plan, until it is seen healthy. */
const TakenNode = z.object({
  cluster: z.string(),
  node: z.string(),
  /** A Node shows as Ready for a while after it has gone down, so a reading from before this time proves nothing. */
  settlesAt: z.number(),
});
export type TakenNode = z.infer<typeof TakenNode>;
const TAKEN: RecordKind<TakenNode> = { name: "taken-node", schema: TakenNode };

const keyOf = (cluster: string, node: string) => `${cluster}/${node}`;

export async function takenNodes(store: StoreReader): Promise<TakenNode[]> {
  return (await store.records.list(TAKEN)).map(({ value }) => value);
}

/** A disruptive write takes its node. Any write to a node that is taken starts its settling anew. */
export async function noteWrite(
  change: Change,
  cluster: string,
  { node, disruptive }: { node: string | undefined; disruptive: boolean },
  policy: Policy,
): Promise<void> {
  if (node === undefined) return;
  if (!disruptive && !(await change.tx.records.get(TAKEN, keyOf(cluster, node)))) return;
  const settlesAt = change.now + policy.nodeSettleMs;
  await change.tx.records.put(TAKEN, keyOf(cluster, node), { cluster, node, settlesAt });
  await change.wake(followUpJob(cluster), settlesAt);
}

/** Lets go of the cluster's nodes that this reading shows to be healthy, or deleted. */
export async function releaseHealthyNodes(
  change: Change,
  cluster: string,
  { readAt, outOfService }: Pick<NodeAvailability, "readAt" | "outOfService">,
): Promise<void> {
  for (const taken of await takenNodes(change.tx)) {
    if (taken.cluster === cluster && readAt >= taken.settlesAt && !outOfService.includes(taken.node))
      await change.tx.records.delete(TAKEN, keyOf(cluster, taken.node));
  }
}
