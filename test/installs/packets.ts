// Where a packet goes in a simulated install, and what its sender sees.
import { GATEWAY } from "../../functions/demo/simulation/hosts.ts";
import { isWithin } from "../../shared/domain/ip.ts";

const HEADERS = 28;

function endpointsOf({ objects }, address: string) {
  const found = objects.all("services").find(({ spec }) => spec.clusterIP === address)?.metadata;
  return found && objects.find("endpointslices", `${found.namespace}/${found.name}`).endpoints;
}

/** `bytes` is the payload. It gives "ok", "silent" or "refused". */
export function deliver(world, from, packet) {
  const { install, machines, filters } = world;
  const { kind, address, side, bytes = 0 } = packet;
  const filtered = (seen) => {
    const verdict = filters.map((filter) => filter(seen)).find(Boolean);
    return verdict === true ? "silent" : verdict;
  };
  if (address === install.cache) {
    const upstream = { ...packet, side: "host", address: `${install.services}.${install.dns.host}` };
    return filtered({ ...packet, from, to: from }) ?? deliver(world, from, upstream);
  }

  const endpoints = endpointsOf(world, address);
  if (endpoints) {
    if (from.staleRules.includes(address)) return "silent";
    const chosen = endpoints.find(({ nodeName }) => nodeName === from.name) ?? endpoints[0];
    return chosen
      ? deliver(world, from, { ...packet, address: chosen.addresses[0], viaService: true })
      : "refused";
  }

  const to = machines.find((one) => one.address === address || isWithin(address, one.block));
  // The gateway is also the upstream resolver.
  if (!to) return address === GATEWAY ? "ok" : "silent";
  const tunnelled = to !== from && address !== to.address;
  const mtu = side === "pod" || tunnelled ? (install.routeMtu ?? install.podMtu) : 1500;
  if (tunnelled && install.routeMtu && kind === "icmp" && bytes + HEADERS > mtu) return "silent";
  const overhead = tunnelled ? 1500 - mtu : 0;
  const onWire = Math.min(bytes + HEADERS, mtu) + overhead;
  const isUp = ({ link }) =>
    link.find(({ ifname }) => ifname === install.tunnel.device)?.flags.includes("UP");
  if (tunnelled && !isUp(from)) return "silent";
  if (tunnelled) from.counters.tx++;
  const outcome =
    filtered({ ...packet, from, to, tunnelled, onWire }) ?? (tunnelled && !isUp(to) ? "silent" : "ok");
  if (tunnelled && outcome === "ok") to.counters.rx++;
  return outcome;
}
