import ipaddr from "ipaddr.js";
import { withPort } from "../../domain/ip.ts";
import type { NodeCommand } from "../node-shell.ts";
import { assertAllRead, READ_RULES } from "./netfilter.ts";
import { script, wordsOf } from "./script.ts";

export function checkProxyHealth(address: string, port: number) {
  return script({
    name: "proxy-health",
    access: "host-network",
    needs: ["socat"],
    text: String.raw`printf 'GET /healthz HTTP/1.0\r\n\r\n' | socat -t 2 - "TCP:$1,connect-timeout=2,shut-none" 2>&1 | head -n 1`,
    args: [withPort(address, port)],
    parse([first = ""]) {
      if (first.startsWith("HTTP/")) return wordsOf(first)[1] === "200" ? "healthy" : "unhealthy";
      return first.includes("refused") ? "refused" : "silent";
    },
  });
}

/** IPVS lists an IPv4 address in hexadecimal, and an IPv6 address with all its zeros. */
function ipvsSpelling(text: string): string {
  const address = ipaddr.parse(text);
  return address instanceof ipaddr.IPv6
    ? address.parts.map((part) => part.toString(16).padStart(4, "0")).join(":")
    : Buffer.from(address.toByteArray()).toString("hex").toUpperCase();
}

// The mode need not be known: kube-proxy clears the rules of the other modes when it starts.
// For a table with a rule that it cannot translate, iptables prints only a comment, and exits 0.
const LIST_RULES = `${READ_RULES}
can_read nat
{ printf '%s\\n' unreadable "$@" ""; rules nat; cat /proc/net/ip_vs; } 2>/dev/null | awk -F '[][ \\t/,{}]+' '
  !listed { if ($0 == "") listed = 1; else wanted[$0] = 1; next }
  /^# Table .* is incompatible/ { $0 = "unreadable" }
  { for (i = 1; i <= NF; i++) {
      word = $i
      if (word ~ /^[^:]*:[^:]*$/) sub(/:.*/, "", word)
      if (word in wanted) { print word; delete wanted[word] }
  } }'`;

export function findAddressesWithoutRules(addresses: string[]): NodeCommand<string[]> {
  return script({
    name: "service-rules",
    access: "host-network",
    orOnHost: true,
    needs: ["awk"],
    text: LIST_RULES,
    args: addresses.flatMap((address) => [address, ipvsSpelling(address)]),
    timeoutMs: 45_000,
    parse(found) {
      const lacking = addresses.filter(
        (address) => !found.includes(address) && !found.includes(ipvsSpelling(address)),
      );
      if (lacking.length > 0) assertAllRead(found);
      return lacking;
    },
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

export const readOwnResolvers = script({
  name: "own-resolvers",
  access: "host-network",
  text: "cat /etc/resolv.conf",
  parse: (lines) => lines.map(wordsOf).flatMap(([key, address]) => (key === "nameserver" && address) || []),
});
