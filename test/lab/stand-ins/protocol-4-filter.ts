// Stands in for a security group with no rule for IPIP. The packets, the rule and the connection tracking are real.
import type { Lab } from "../harness/lab.ts";

/** Longer than the keepalive's 5 s, and shorter than the tests' `idle`. */
export const FILTER_HOLDS_S = 8;

/**
 * Replaces the filter, and forgets all tunnel traffic so far. `stateful` admits protocol 4 from a peer only
 * while the node has lately sent some to that peer; `closed` admits none.
 */
export function setProtocol4Filter(lab: Lab, guarded: string[], kind: "stateful" | "closed" = "stateful") {
  const rule = `ip protocol 4 ${kind === "stateful" ? "ct state new" : ""} drop`;
  const filtered = lab.nodes.map(async (node) => {
    const input = `
      table ip security_group
      delete table ip security_group
      table ip security_group {
        chain input {
          type filter hook input priority 0
          ${guarded.includes(node.name) ? rule : ""}
        }
      }`;
    await node.run(["nft", "-f", "-"], { input });
    // Both belong to the node's own network namespace.
    await node.sh(
      `sysctl -qw net.netfilter.nf_conntrack_generic_timeout=${FILTER_HOLDS_S}; conntrack -D -p 4 2>&1 || true`,
    );
  });
  return Promise.all(filtered);
}
