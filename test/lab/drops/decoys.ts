// Things that look guilty, and let the flow pass.
import { networkPolicy } from "../stand-ins/policy/enforce.ts";
import { drawLeg, legOf, stationsOf } from "./flow.ts";
import { ipAdd, setSysctl } from "./kernel-faults.ts";
import { drawChain, matchFor, verdictIn } from "./rules.ts";
import type { Scene } from "./scene.ts";

function someChain(scene: Scene, options = {}, leg = drawLeg(scene.flow, scene.dice)) {
  const { world, flow, dice } = scene;
  const station = dice.pick(stationsOf(world, flow, leg).filter(({ layer }) => layer !== "outer"));
  const comment = `block-${dice.name()}`;
  scene.innocent.push(comment);
  return { chain: drawChain(scene, station, options), match: matchFor(scene, leg, station), comment };
}

function otherPort(scene: Scene) {
  const { chain, match, comment } = someChain(scene);
  const { flow, world } = scene;
  const dport = world.ports.open.find((port) => port !== flow.port);
  const protocol = flow.protocol === "icmp" ? "tcp" : flow.protocol;
  chain.append({ ...match, protocol, sport: undefined, dport }, verdictIn(chain, "drop"), comment);
}

/** Its counter rises all through the trace, with another pod's packets for the same port. */
function otherClient(scene: Scene) {
  const { flow } = scene;
  const { chain, match, comment } = someChain(scene, {}, legOf(flow, "request"));
  chain.append({ ...match, saddr: flow.bystander.address[flow.family] }, verdictIn(chain, "drop"), comment);
}

function shadowed(scene: Scene) {
  const { chain, match, comment } = someChain(scene, { flat: false });
  chain.append(match, verdictIn(chain, "return"));
  chain.append(match, verdictIn(chain, "drop"), comment);
}

function neverReached(scene: Scene) {
  const { chain, match, comment } = someChain(scene, { unused: true });
  chain.append(match, verdictIn(chain, "drop"), comment);
}

function onlyCounts(scene: Scene) {
  const { chain, match, comment } = someChain(scene);
  chain.append(match, chain.tool === "nft" ? "counter" : "", comment);
}

function routeForMarked(scene: Scene) {
  const { flow, dice } = scene;
  const { sender, receiver } = drawLeg(flow, dice);
  const table = dice.between(10_000, 19_999);
  scene.innocent.push(String(table));
  ipAdd(scene, sender.host, "route", `blackhole ${receiver.address[flow.family]} table ${table}`);
  ipAdd(scene, sender.host, "rule", `pref 5 fwmark ${dice.between(1, 255)} lookup ${table}`);
}

function othersQueue(scene: Scene) {
  const { host, veth } = scene.flow.bystander;
  scene.innocent.push(veth);
  scene.change(host, `tc qdisc add dev ${veth} root pfifo limit 0`, `tc qdisc del dev ${veth} root`);
}

function othersNeighbour(scene: Scene) {
  const { bystander, family } = scene.flow;
  const [entry, mac] = [`${bystander.address[family]} dev ${bystander.routedBy}`, scene.dice.mac()];
  scene.innocent.push(mac);
  scene.change(
    bystander.host,
    `ip neigh replace ${entry} lladdr ${mac} nud permanent`,
    `ip neigh del ${entry}`,
  );
}

function othersPolicy(scene: Scene) {
  const name = scene.dice.name();
  scene.innocent.push(name);
  return scene.addPolicy(
    networkPolicy(name, { podSelector: { matchLabels: { app: scene.flow.bystander.name } } }),
  );
}

function strictAndSymmetric(scene: Scene) {
  const { host } = scene.dice.pick([scene.flow.client, scene.flow.server]);
  setSysctl(scene, host, "ipv4/conf/all/rp_filter", 0, 1);
}

export async function addDecoys(scene: Scene, mechanism?: string) {
  const { dice, flow } = scene;
  const decoys = [otherPort, otherClient, shadowed, neverReached, onlyCounts];
  decoys.push(routeForMarked, othersQueue, othersNeighbour, othersPolicy);
  // Beside a changed route, a strict filter would be a second cause.
  if (mechanism !== "route" && mechanism !== "rp-filter") decoys.push(strictAndSymmetric);
  for (const decoy of [otherClient, ...dice.shuffle(decoys).slice(0, dice.between(1, 3))]) await decoy(scene);
  flow.bystander.startNoise(
    flow.protocol,
    flow.server.address[flow.family],
    flow.protocol === "icmp" ? 0 : flow.port,
  );
  scene.afterwards(flow.bystander.stopNoise);
}
