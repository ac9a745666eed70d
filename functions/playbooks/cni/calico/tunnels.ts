import { createHash } from "node:crypto";
import { z } from "zod";
import { calicoAddresses, ipPools } from "../../../../shared/domain/facts/calico.ts";
import { IpAddress } from "../../../../shared/domain/facts/network.ts";
import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { all, readList } from "../../../../shared/domain/inquiry.ts";
import { type Family, familyOf } from "../../../../shared/domain/ip.ts";
import type { RunningCni, TunnelRecord } from "../../lib/adapters.ts";
import { felixSetting } from "./felix-setting.ts";
import { DEVICE, vxlanSwitches } from "./vxlan-switch.ts";

export const calicoPublishedAddress = (node: Node) => z.ipv4().safeParse(calicoAddresses(node).address).data;

function calicoMac({ metadata: { name, annotations } }: Node, family: Family): string {
  const [seed, key] =
    family === "IPv6" ? [`${name}-v6`, "VXLANTunnelMACAddrV6"] : [name, "VXLANTunnelMACAddr"];
  const digest = createHash("sha1").update(seed).digest("hex");
  const derived = `66${digest.slice(0, 10).replace(/../g, ":$&")}`;
  return annotations[`projectcalico.org/${key}`]?.toLowerCase() ?? derived;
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

export function* calicoTunnels(_cni: RunningCni, family: Family): Inquiry<[string, TunnelRecord][]> {
  const pools = (yield* readList(ipPools())).filter(({ spec }) => familyOf(spec.cidr) === family);
  if (pools.every(({ spec }) => spec.vxlanMode === "Never")) return [];
  const [switches, vnis, ports] = yield* all([
    vxlanSwitches(),
    felixNumbers("VXLANVNI", 4096),
    felixNumbers("VXLANPort", 4789),
  ]);
  // Where Felix has VXLAN off, or may have, no device is due. That switch is only IPv4's.
  return switches.flatMap(({ name, node, enabled }): [string, TunnelRecord][] => {
    const annotated = (key: string) =>
      IpAddress.safeParse(node.metadata.annotations[`projectcalico.org/${family}${key}`]?.split("/")[0]).data;
    const [published, tunnelAddress] = [annotated("Address"), annotated("VXLANTunnelAddr")];
    if ((family === "IPv4" && !enabled) || !published || !tunnelAddress) return [];
    const device = family === "IPv6" ? "vxlan-v6.calico" : DEVICE;
    const record = { device, vni: vnis.get(name), port: ports.get(name), mac: calicoMac(node, family) };
    return [[name, { ...record, tunnelAddress, published, holdsPublished: true }]];
  });
}
