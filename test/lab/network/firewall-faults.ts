// Host firewalls. firewalld is the real one, and only the name of a chain stands in for Docker.
import { fault } from "./fault.ts";

const onEach =
  (nodes: string[], script: string) =>
  async ({ lab }) => {
    await Promise.all(nodes.map((node) => lab.node(node).sh(script)));
  };

// firewalld flushes iptables as it starts and stops, and kube-proxy would take half a minute to notice.
const RESTORE = "iptables-restore </run/rules";
// Flows that began earlier would pass as established.
const START = `iptables-save >/run/rules; systemctl start firewalld
  until firewall-cmd --state; do sleep 0.2; done; ${RESTORE}; conntrack -F`;
const STOP = `systemctl stop firewalld; rm -f /etc/firewalld/zones/*; ${RESTORE}`;

/** Its default zone, with these ports open besides SSH. */
export const firewalld = (node: string, ...ports: string[]) =>
  fault("firewalld-blocks", {
    ends: "repaired",
    inject: onEach(
      [node],
      [...ports.map((port) => `firewall-offline-cmd --add-port=${port}`), START].join("\n"),
    ),
    heal: onEach([node], STOP),
  });

/** As Docker leaves a host. */
export const forwardPolicy = (...nodes: string[]) =>
  fault("packet-dropped", {
    inject: onEach(nodes, "iptables -N DOCKER-USER; iptables -P FORWARD DROP"),
    heal: onEach(nodes, "iptables -X DOCKER-USER; iptables -P FORWARD ACCEPT"),
  });

const PINGS_ONLY = ["FORWARD -p icmp -j ACCEPT", "FORWARD -j REJECT"];

/** The end of the chain as firewalld's iptables backend writes it, beside a firewalld that admits everything. */
export const leftOverReject = (...nodes: string[]) =>
  fault("packet-dropped", {
    inject: onEach(
      nodes,
      `firewall-offline-cmd --set-default-zone=trusted; ${START}
      ${PINGS_ONLY.map((rule) => `iptables -A ${rule}`).join("; ")}`,
    ),
    heal: onEach(
      nodes,
      `${PINGS_ONLY.map((rule) => `iptables -D ${rule} || true`).join("; ")}
      ${STOP}; firewall-offline-cmd --set-default-zone=public`,
    ),
  });
