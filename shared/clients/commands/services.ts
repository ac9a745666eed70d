import { isIPv4 } from "node:net";
import type { NodeCommand } from "../node-shell.ts";
import { script, wordsOf } from "./script.ts";

export function checkProxyHealth(address: string, port: number) {
  return script({
    name: "proxy-health",
    access: "host-network",
    needs: ["socat"],
    text: String.raw`printf 'GET /healthz HTTP/1.0\r\n\r\n' | socat -t 2 - "TCP:$1,connect-timeout=2,shut-none" 2>&1 | head -n 1`,
    args: [`${isIPv4(address) ? address : `[${address}]`}:${port}`],
    parse([first = ""]) {
      if (first.startsWith("HTTP/")) return wordsOf(first)[1] === "200" ? "healthy" : "unhealthy";
      return first.includes("refused") ? "refused" : "silent";
    },
  });
}

/** IPVS lists an IPv4 address in hexadecimal, and is the only one of the three to do so. */
function ipvsSpelling(address: string): string {
  return isIPv4(address)
    ? Buffer.from(address.split(".").map(Number)).toString("hex").toUpperCase()
    : address;
}

// The mode need not be known: kube-proxy clears the rules of the other modes when it starts.
// nft shows the rules of iptables-nft too, but not always their DNAT targets.
const LIST_RULES = `
{ iptables-nft-save -t nat; iptables-legacy-save -t nat; nft list table ip kube-proxy; nft list table ip6 kube-proxy
  ip6tables-nft-save -t nat; ip6tables-legacy-save -t nat; cat /proc/net/ip_vs; } 2>/dev/null | grep -owF "$1" | sort -u`;

export function findAddressesWithoutRules(addresses: string[]): NodeCommand<string[]> {
  return script({
    name: "service-rules",
    access: "host-network",
    needs: ["nft", "iptables-nft-save", "iptables-legacy-save"],
    text: LIST_RULES,
    args: [addresses.flatMap((address) => [address, ipvsSpelling(address)]).join("\n")],
    timeoutMs: 45_000,
    parse: (found) =>
      addresses.filter((address) => !found.includes(address) && !found.includes(ipvsSpelling(address))),
  });
}

export const readHostResolvers = script({
  name: "resolvers",
  access: "host-files",
  text: String.raw`
file=$(sed -n 's/^resolvConf: *"*\([^"]*\).*/\1/p' "$1/var/lib/kubelet/config.yaml" "$1/etc/kubernetes/kubelet-config.yaml" 2>/dev/null | head -n 1)
[ -n "$file" ] || file=/etc/resolv.conf
echo "$file"
target=$(readlink "$1$file")
case $target in /*) file=$target ;; esac
grep '^nameserver' "$1$file"`,
  args: (hostRoot) => [hostRoot],
  parse: ([file = "", ...lines]) => ({ file, nameservers: lines.flatMap((line) => wordsOf(line)[1] ?? []) }),
});
