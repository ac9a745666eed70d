import { expect, test } from "vitest";
import { cureFor } from "../../../functions/playbooks/lib/trace/owners.ts";

const packet = { protocol: "udp", source: "192.0.2.1", sourcePort: 53, destination: "192.0.2.2", port: 4789 };
const fromNode = { where: "On n2", packet, hook: "input", range: "192.0.2.1", onlyPods: false, steps: [] };
const [nft, iptables] = ["nft insert rule inet own input", "iptables-nft -t filter -I INPUT"];

test.each([
  [nft, {}, "ip saddr 192.0.2.1 udp dport 4789 accept"],
  [nft, { packet: { ...packet, source: "2001:db8::1" } }, "ip6 saddr 2001:db8::1 udp dport 4789 accept"],
  [iptables, { isReply: true }, "-s 192.0.2.1 -p udp --sport 53 -j ACCEPT"],
  [iptables, { hook: "forward", range: "10.0.0.0/16", onlyPods: true }, "-s 10.0.0.0/16 -j ACCEPT"],
])("a stranger's chain that drops by default keeps its policy: %s %j", (insertion, blocked, rule) => {
  const culprit = { isPolicy: true, insertion, removal: "open everything" };
  expect(cureFor("unknown", culprit, { ...fromNode, ...blocked }).slice(1)).toEqual([
    { code: `${insertion} ${rule}` },
  ]);
});
