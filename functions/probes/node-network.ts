import {
  getRoute,
  listAddresses,
  listFdb,
  listLinks,
  listNeighbours,
  listRoutes,
} from "../../shared/clients/commands/ip.ts";
import { addresses, fdb, links, neighbours, routes, routeTo } from "../../shared/domain/facts/network.ts";
import { defineProbe } from "../worker/probe.ts";

export const nodeNetworkProbes = [
  defineProbe(links, "node", (place, { nodes }) => nodes.shell(place).run(listLinks)),
  defineProbe(addresses, "node", (place, { nodes }) => nodes.shell(place).run(listAddresses)),
  defineProbe(routes, "node", (place, { nodes }) => nodes.shell(place).run(listRoutes)),
  defineProbe(neighbours, "node", (place, { nodes }) => nodes.shell(place).run(listNeighbours)),
  defineProbe(fdb, "node", (place, { nodes }) => nodes.shell(place).run(listFdb)),
  defineProbe(routeTo, "node", ({ from, to }, { nodes }) => nodes.shell(from).run(getRoute(to))),
];
