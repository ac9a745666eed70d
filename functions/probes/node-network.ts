import {
  getRoute,
  listAddresses,
  listAddresses6,
  listFdb,
  listLinks,
  listNeighbours,
  listNeighbours6,
  listRoutes,
  listRoutes6,
} from "../../shared/clients/commands/ip.ts";
import {
  addresses,
  addresses6,
  fdb,
  links,
  neighbours,
  neighbours6,
  routes,
  routes6,
  routeTo,
} from "../../shared/domain/facts/network.ts";
import { defineProbe } from "../worker/probe.ts";

export const nodeNetworkProbes = [
  defineProbe(links, "node", (place, { nodes }) => nodes.shell(place).run(listLinks)),
  defineProbe(addresses, "node", (place, { nodes }) => nodes.shell(place).run(listAddresses)),
  defineProbe(routes, "node", (place, { nodes }) => nodes.shell(place).run(listRoutes)),
  defineProbe(neighbours, "node", (place, { nodes }) => nodes.shell(place).run(listNeighbours)),
  defineProbe(addresses6, "node", (place, { nodes }) => nodes.shell(place).run(listAddresses6)),
  defineProbe(routes6, "node", (place, { nodes }) => nodes.shell(place).run(listRoutes6)),
  defineProbe(neighbours6, "node", (place, { nodes }) => nodes.shell(place).run(listNeighbours6)),
  defineProbe(fdb, "node", (place, { nodes }) => nodes.shell(place).run(listFdb)),
  defineProbe(routeTo, "node", ({ from, to }, { nodes }) => nodes.shell(from).run(getRoute(to))),
];
