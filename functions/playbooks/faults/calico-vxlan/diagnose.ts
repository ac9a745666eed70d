import { calicoAddresses, usesVxlan } from "../../../../shared/domain/facts/calico.ts";
import {
  healthy,
  type NoFault,
  notApplicable,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { count } from "../../../../shared/domain/text.ts";
import { calicoPools } from "../../cni/calico/overlay.ts";
import { describeReasons, reasonFor, vxlanSwitches } from "../../cni/calico/vxlan-switch.ts";
import { cannotLook, NEEDS_TRAFFIC } from "../../lib/gaps.ts";
import { podPaths } from "../../lib/pod-traffic.ts";
import { blocksIn } from "./blocks.ts";
import { confirm, type Suspicion } from "./confirm.ts";
import type { Detail } from "./detail.ts";

function* withPoolsInEtcd(input: DiagnosisInput): Inquiry<NoFault> {
  const blind = "Calico keeps its pools and settings in etcd, where kubemend cannot read them";
  if (!input.thorough || input.nodes.length < 2) return cannotLook(blind, NEEDS_TRAFFIC);
  const paths = yield* podPaths(input.nodes);
  if (paths.every(({ works }) => works))
    return healthy(`${blind}, but pods on different nodes reach each other`, { paths });
  const remedy =
    'Compare vxlanMode in "calicoctl get ippools -o yaml" with vxlanEnabled in "calicoctl get felixconfigurations -o yaml".';
  return unsure(`${blind}, and some pods on different nodes cannot reach each other`, remedy, { paths });
}

export function* diagnose(input: DiagnosisInput): Inquiry<Verdict<Detail>> {
  const calico = yield* calicoPools();
  if (calico === "in-etcd") return yield* withPoolsInEtcd(input);
  if ("verdict" in calico) return calico;
  const { set } = calico;
  const [pool, ...morePools] = calico.pools.filter(usesVxlan);
  if (!pool) return notApplicable("No Calico IP pool uses VXLAN");
  const pools: Suspicion["pools"] = [pool, ...morePools];

  const switches = yield* vxlanSwitches();
  if (switches.length === 0)
    return notApplicable("Felix runs on no node, so its settings have no effect yet");
  const off = switches.filter(({ enabled }) => enabled === false);
  // Where the API cannot tell, the device decides. That says nothing while Felix is not running.
  const [suspect, ...others] =
    off.length > 0 ? off : switches.filter(({ enabled, ready }) => enabled === undefined && ready);
  if (!suspect) {
    const on = switches.filter(({ enabled }) => enabled);
    if (on.length === 0)
      return cannotLook(
        "Felix's VXLAN setting cannot be read, and no calico-node pod is ready",
        "Diagnose again once one is.",
      );
    const evidence = describeReasons(on, switches);
    return healthy(`Felix has VXLAN on, on ${count(on.length, "node")}`, { evidence });
  }
  if (off.length === 0 && !input.thorough)
    return cannotLook(`Only a node can show whether VXLAN is on: ${reasonFor(suspect)}`, NEEDS_TRAFFIC);

  const latent = {
    warnings: [
      `Felix may have VXLAN off although IPPool ${pool.metadata.name} needs it: ${reasonFor(suspect)}.`,
    ],
  };
  if (switches.length === 1) return notApplicable("With one node, no traffic needs the tunnel", latent);
  const nodes = switches.map(({ node }) => node);
  const { blocks, recorded } = yield* blocksIn(pools, nodes);
  const hasTunnelAddress = nodes.some((node) => calicoAddresses(node).vxlanTunnel);
  if (blocks.length === 0 && !hasTunnelAddress && (recorded || pools.every(({ spec }) => spec.disabled))) {
    return notApplicable("No node has addresses from a VXLAN pool", latent);
  }
  return yield* confirm({ pools, set, switches, suspects: [suspect, ...others], blocks }, input);
}
