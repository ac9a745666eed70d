import { absent } from "../../../../shared/domain/evidence.ts";
import {
  calicoNodeSet,
  type IpPool,
  ipPools,
  isCanal,
  usesEtcd,
} from "../../../../shared/domain/facts/calico.ts";
import { type DaemonSet, daemonSets } from "../../../../shared/domain/facts/workloads.ts";
import type { NoFault } from "../../../../shared/domain/finding.ts";
import { notApplicable } from "../../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { all, read, readList } from "../../../../shared/domain/inquiry.ts";

/** Calico's pools, or why Calico's own tunnels cannot be judged by them. */
export function* calicoPools(): Inquiry<{ set?: DaemonSet; pools: IpPool[] } | "in-etcd" | NoFault> {
  const [pools, sets] = yield* all([read(ipPools()), readList(daemonSets())]);
  const set = calicoNodeSet(sets);
  if (set && isCanal(set)) return notApplicable("This is Canal, whose overlay is Flannel's");
  if (set && usesEtcd(set)) return "in-etcd";
  return pools === absent ? notApplicable("Calico is not installed") : { set, pools };
}
