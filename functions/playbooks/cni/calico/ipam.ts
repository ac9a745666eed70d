import { code } from "../../../../shared/domain/advice.ts";
import {
  blockAffinities,
  calicoNodeSet,
  calicoRef,
  ipPools,
  isIpv4Pool,
} from "../../../../shared/domain/facts/calico.ts";
import { calicoAllocations } from "../../../../shared/domain/facts/cni-state.ts";
import { podCidrsOf } from "../../../../shared/domain/facts/nodes.ts";
import { daemonSets } from "../../../../shared/domain/facts/workloads.ts";
import { all, readList } from "../../../../shared/domain/inquiry.ts";
import { isWithin } from "../../../../shared/domain/ip.ts";
import type { Cni } from "../../lib/adapters.ts";
import { kubectl } from "../../lib/kubectl.ts";
import { firstReading } from "../../lib/readings.ts";
import { runByOperator } from "./installers.ts";

const sizeOf = (cidr: string) => 2 ** (32 - Number(cidr.split("/")[1]));

const IN_THE_INSTALLATION = [
  "Add a range that nothing else uses to spec.calicoNetwork.ipPools of the Installation default, or of the chart that makes it. Give it the encapsulation of the present pool.",
];

/** Calico borrows from another node's block only once a node's own are full. */
export const isOutsideOwnBlocks: Cni["isAstray"] = function* (node, address) {
  const own = (yield* readList(blockAffinities())).filter((block) => block.node === node.metadata.name);
  // Blocks may be left over on a cluster that has gone over to host-local IPAM.
  const ranges = [...own.map(({ cidr }) => cidr), ...podCidrsOf(node)];
  if (own.length === 0 || ranges.some((range) => isWithin(address, range))) return false;
  const [pools, blocks] = yield* all([readList(ipPools()), readList(calicoAllocations())]);
  const pool = pools.filter(isIpv4Pool).find(({ spec }) => isWithin(address, spec.cidr));
  const hasRoom = (cidr: string) => blocks.find((one) => one.cidr === cidr)?.free !== 0;
  return own.some(({ cidr }) => pool && isWithin(cidr, pool.spec.cidr) && hasRoom(cidr));
};

export const calicoIpam: Cni["ipam"] = {
  full: /Assigned 0 out of \d+ requested IPv4 addresses/,
  outOfBlocks: /No more free affine blocks and strict affinity enabled/,
  *usage(reading = firstReading) {
    const [pools, blocks] = yield* all([readList(ipPools()), readList(reading(calicoAllocations()))]);
    const open = pools.filter((pool) => isIpv4Pool(pool) && !pool.spec.disabled);
    const inUse = blocks.filter(({ cidr }) => open.some(({ spec }) => isWithin(cidr, spec.cidr)));
    const set = calicoNodeSet(yield* readList(daemonSets()));
    return {
      ...(set && runByOperator(set) && { addPool: IN_THE_INSTALLATION }),
      pools: open.map((pool) => ({ ref: calicoRef("IPPool", pool), cidr: pool.spec.cidr })),
      capacity: open.reduce((sum, { spec }) => sum + sizeOf(spec.cidr), 0),
      used: inUse.reduce((sum, { used }) => sum + used, 0),
      blocks: {
        claimed: inUse.length,
        capacity: open.reduce(
          (sum, { spec }) => sum + sizeOf(spec.cidr) / 2 ** (32 - (spec.blockSize ?? 26)),
          0,
        ),
      },
      orphans: inUse.flatMap(({ orphans }) => orphans),
    };
  },
  addPool: [
    "Add a pool with a range that nothing else uses, and with the ipipMode and vxlanMode of the present one:",
    code(
      `calicoctl create -f - <<< '{"apiVersion":"projectcalico.org/v3","kind":"IPPool","metadata":{"name":"pool-2"},"spec":{"cidr":"NEW_RANGE","natOutgoing":true,"vxlanMode":"MODE","ipipMode":"MODE"}}'`,
    ),
  ],
  releaseLeaks: [
    "calico-kube-controllers frees such addresses after 15 minutes. Check that it runs:",
    code(kubectl("get", "pods", "-A", "-l", "k8s-app=calico-kube-controllers")),
    "To free them now, without editing a block:",
    code(
      "calicoctl datastore migrate lock && calicoctl ipam check -o report.json && calicoctl ipam release --from-report report.json; calicoctl datastore migrate unlock",
    ),
  ],
};
