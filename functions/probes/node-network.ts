import {
  getRoute,
  listAddresses,
  listFdb,
  listLinks,
  listNeighbours,
  listRoutes,
} from "../../shared/clients/commands/ip.ts";
import { sendPing } from "../../shared/clients/commands/ping.ts";
import { addresses, fdb, links, neighbours, routes, routeTo } from "../../shared/domain/facts/network.ts";
import { ping, podPing, tunnelPing } from "../../shared/domain/facts/pings.ts";
import { defineProbe } from "../worker/probe.ts";

export const nodeNetworkProbes = [
  defineProbe(links, "node", (place, { nodes }) => nodes.shell(place).run(listLinks)),
  defineProbe(addresses, "node", (place, { nodes }) => nodes.shell(place).run(listAddresses)),
  defineProbe(routes, "node", (place, { nodes }) => nodes.shell(place).run(listRoutes)),
  defineProbe(neighbours, "node", (place, { nodes }) => nodes.shell(place).run(listNeighbours)),
  defineProbe(fdb, "node", (place, { nodes }) => nodes.shell(place).run(listFdb)),
  defineProbe(routeTo, "node", ({ from, to }, { nodes }) => nodes.shell(from).run(getRoute(to))),
  defineProbe(ping, "node", ({ from, to, size }, { nodes }) => nodes.shell(from).run(sendPing(to, { size }))),
  defineProbe(tunnelPing, "traffic", ({ from, to, size }, { nodes }) =>
    nodes.shell(from).run(sendPing(to, { size })),
  ),
  defineProbe(podPing, "traffic", async ({ from, to, size }, { nodes }) => {
    // Asking for both addresses starts both pods at once.
    const [address] = await Promise.all([nodes.podAddress(to), nodes.podAddress(from)]);
    return nodes.shell({ node: from }).run(sendPing(address, { access: "pod-network", size }));
  }),
];
