import { createHash } from "node:crypto";
import { z } from "zod";
import { calicoAddresses, ipPools, usesVxlan } from "../../../../shared/domain/facts/calico.ts";
import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { all, readList } from "../../../../shared/domain/inquiry.ts";
import type { TunnelRecord } from "../../lib/adapters.ts";
import { felixSetting } from "./felix-setting.ts";
import { DEVICE, vxlanSwitches } from "./vxlan-switch.ts";

export const calicoPublishedAddress = (node: Node) => z.ipv4().safeParse(calicoAddresses(node).address).data;

function calicoMac({ metadata: { name, annotations } }: Node): string {
  const digest = createHash("sha1").update(name).digest("hex");
  const derived = `66${digest.slice(0, 10).replace(/../g, ":$&")}`;
  return annotations["projectcalico.org/VXLANTunnelMACAddr"]?.toLowerCase() ?? derived;
}

function* felixNumbers(setting: string, byDefault: number): Inquiry<Map<string, number | undefined>> {
  const found = yield* felixSetting(setting);
  return new Map(
    found.map(({ node, source, value }) => [
      node.metadata.name,
      source.layer === "unknown" ? undefined : Number(value) || byDefault,
    ]),
  );
}

export function* calicoTunnels(): Inquiry<[string, TunnelRecord][]> {
  if (!(yield* readList(ipPools())).some(usesVxlan)) return [];
  const [switches, vnis, ports] = yield* all([
    vxlanSwitches(),
    felixNumbers("VXLANVNI", 4096),
    felixNumbers("VXLANPort", 4789),
  ]);
  // Where Felix has VXLAN off, or may have, no device is due.
  return switches.flatMap(({ name, node, enabled }): [string, TunnelRecord][] => {
    const [published, tunnelAddress] = [calicoPublishedAddress(node), calicoAddresses(node).vxlanTunnel];
    if (!enabled || !published || !tunnelAddress) return [];
    const record = { device: DEVICE, vni: vnis.get(name), port: ports.get(name), mac: calicoMac(node) };
    return [[name, { ...record, tunnelAddress, published, holdsPublished: true }]];
  });
}
