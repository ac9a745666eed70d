import { READ_RULES } from "./netfilter.ts";
import { script } from "./script.ts";

export const NEEDED_TOOLS = ["ip", "bridge", "ping"];
/** Each of these serves a few checks, which are left out without it. */
const FURTHER_TOOLS = [
  "arping",
  "awk",
  "chroot",
  "conntrack",
  "ethtool",
  "iptables-nft-save",
  "nft",
  "od",
  "sha256sum",
  "socat",
  "stat",
];

// BusyBox has programs of these names that cannot do the work. Legacy iptables matters only where it holds rules.
export const missingTools = script({
  name: "tools",
  access: "host-network",
  text: `${READ_RULES}
for tool; do has "$tool" || echo "$tool"; done
! has ip || ip -j link show >/dev/null 2>&1 || echo ip
! has ping || ping -V 2>&1 | grep -q iputils || echo iputils-ping
[ -z "$(legacy_tables ip)" ] || legacy_save ip >/dev/null || echo iptables-legacy-save`,
  args: [...NEEDED_TOOLS, ...FURTHER_TOOLS],
  parse: (lines) => lines,
});
