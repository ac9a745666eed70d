import type { FailedEvidence } from "../../../../shared/domain/evidence.ts";
import { links, routes } from "../../../../shared/domain/facts/network.ts";
import { isReady } from "../../../../shared/domain/facts/nodes.ts";
import { all, attempt, type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { routeFinder } from "../../../../shared/domain/ip.ts";
import { pickNodes } from "../../../../shared/domain/pick-nodes.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { byReason, DEVICE, namesOf, type Switch } from "../../cni/calico/vxlan-switch.ts";
import type { Block } from "./blocks.ts";

const MOST_PROBED = 3;

/** One node for each reason first, so that each change has a witness. Nodes of the sample have probe pods already. */
export function witnessesAmong(suspects: Switch[], input: DiagnosisInput): Switch[] {
  const rank = ({ node, ready, name }: Switch) =>
    (isReady(node) && ready ? 0 : 2) + (input.nodes.includes(name) ? 0 : 1);
  const ranked = suspects.toSorted((a, b) => rank(a) - rank(b));
  const chosen = [...byReason(ranked).map(([first]) => first), ...ranked.filter((one) => rank(one) === 0)];
  const picked = pickNodes(namesOf(chosen), { most: MOST_PROBED });
  return suspects.filter(({ name }) => picked.includes(name)).sort((a, b) => a.name.localeCompare(b.name));
}

export function* lookForDevice(witnesses: Switch[]) {
  const seen = yield* all(witnesses.map(({ name }) => attempt(links({ node: name }))));
  const has = (wanted: boolean) =>
    witnesses.filter((_, index) => {
      const devices = seen[index];
      return devices?.state === "present" && devices.value.some(({ ifname }) => ifname === DEVICE) === wanted;
    });
  const lack = seen.find((evidence): evidence is FailedEvidence => evidence.state === "failed");
  return { having: has(true), lacking: has(false), lack };
}

/** Where one node's traffic for another's pods goes instead. */
export function* strayRoute(node: string, blocks: Block[]): Inquiry<string[]> {
  const remote = blocks.find((block) => block.node !== node);
  if (!remote) return [];
  const route = routeFinder(yield* need(routes({ node })))(remote.cidr);
  const pods = `the pods of ${remote.node} (${remote.cidr})`;
  if (!route?.dev) return [`${node} has no route to ${pods}.`];
  const way = route.dst === "default" ? "its default gateway" : "the gateway";
  return [
    `${node} sends traffic for ${pods} ${route.gateway ? `to ${way} ${route.gateway} on` : "out of"} ${route.dev}, not into a VXLAN tunnel.`,
  ];
}
