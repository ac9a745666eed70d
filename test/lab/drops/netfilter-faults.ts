import { drawLeg, legOf, type Station, stationsOf } from "./flow.ts";
import { drawChain, drawIptables, matchFor, nftChain, valuesOf, verdictIn } from "./rules.ts";
import type { Fault, Scene } from "./scene.ts";

function drawStation(scene: Scene, suits = (_: Station) => true, leg = drawLeg(scene.flow, scene.dice)) {
  const station = scene.dice.pick(stationsOf(scene.world, scene.flow, leg).filter(suits));
  scene.log.push(`The ${leg.direction}, at ${[station.layer ?? [], station.hook].flat().join(" ")}`);
  return { station, match: matchFor(scene, leg, station), nodes: [station.place.node] };
}

const isIpHook = ({ device, layer }: Station) => !device && layer !== "bridged";

const dropRule: Fault = {
  mechanism: "netfilter",
  inject(scene) {
    const { dice } = scene;
    const { station, match, nodes } = drawStation(scene);
    const chain = drawChain(scene, station);
    const verdict = chain.mayReject && dice.chance(0.4) ? "reject" : "drop";
    const comment = dice.chance(0.5) ? dice.name() : undefined;
    const twin = () => {
      const port = scene.world.ports.closed;
      scene.innocent.push(String(port));
      chain.append({ ...match, protocol: "udp", sport: undefined, dport: port }, verdictIn(chain, "drop"));
    };
    if (dice.chance(0.4)) twin();
    chain.append(match, verdictIn(chain, verdict), comment);
    if (dice.chance(0.4)) twin();
    return { nodes, quotes: [...chain.names, ...valuesOf(match), verdict, ...(comment ? [comment] : [])] };
  },
};

/** One rule marks the packet, and another, which names no address, drops it. */
const markedDrop: Fault = {
  mechanism: "netfilter",
  needs: { protocols: ["tcp", "udp"] },
  inject(scene) {
    const { station, match, nodes } = drawStation(scene, isIpHook);
    const chain = drawChain(scene, station, { flat: false });
    const mark = scene.dice.between(0x11, 0xff).toString(16);
    const [set, test] =
      chain.tool === "nft"
        ? [`meta mark set 0x${mark}000000`, `meta mark 0x${mark}000000 drop`]
        : [`-j MARK --set-mark 0x${mark}000000`, `-m mark --mark 0x${mark}000000 -j DROP`];
    chain.append(match, set);
    chain.append({ protocol: match.protocol }, test);
    return { nodes, quotes: [...chain.names, `0x${mark}000000`, "drop"] };
  },
};

/** A chain whose rules accept everything else, and whose policy drops the flow. */
const nftPolicy: Fault = {
  mechanism: "netfilter",
  needs: { protocols: ["tcp", "udp"] },
  inject(scene) {
    const forwarded = ({ hook }: Station) => hook === "forward";
    const { station, nodes } = drawStation(scene, forwarded, legOf(scene.flow, "request"));
    const chain = nftChain(scene, station, { flat: true, policy: "drop" });
    chain.append({ protocol: "icmp" }, "accept");
    chain.append({ protocol: "udp", dport: 53 }, "accept");
    return { nodes, quotes: [...chain.names, "drop"] };
  },
};

const iptablesPolicy: Fault = {
  mechanism: "netfilter",
  needs: { twoNodes: true },
  inject(scene) {
    const { host } = scene.dice.pick([scene.flow.client, scene.flow.server]);
    const program = drawIptables(scene);
    scene.change(host, `${program} -P FORWARD DROP`, `${program} -P FORWARD ACCEPT`);
    return { nodes: [host.node], quotes: ["filter", "FORWARD", "drop"] };
  },
};

/** Sends the request to a port on which nothing listens. */
const wrongDnat: Fault = {
  mechanism: "netfilter",
  needs: { protocols: ["tcp", "udp"], by: ["pod", "address"] },
  inject(scene) {
    const { flow, world } = scene;
    const onServersSide = ({ place }: Station) => place.node === flow.server.node;
    const translates = (one: Station) =>
      onServersSide(one) && !one.layer && ["prerouting", "output"].includes(one.hook);
    const { station, match, nodes } = drawStation(scene, translates, legOf(flow, "request"));
    const chain = drawChain(scene, station, { nat: true });
    const [address, six] = [flow.server.address[flow.family], flow.family === 6];
    const to = `${six ? `[${address}]` : address}:${world.ports.closed}`;
    chain.append(
      match,
      chain.tool === "nft" ? `dnat ${six ? "ip6" : "ip"} to ${to}` : `-j DNAT --to-destination ${to}`,
    );
    return { nodes, quotes: [...chain.names, "dnat", String(world.ports.closed)] };
  },
};

/** Gives the request a source to which no reply finds its way. */
const wrongSnat: Fault = {
  mechanism: "netfilter",
  needs: { families: [4], by: ["address"] },
  inject(scene) {
    const { flow, dice } = scene;
    const translates = ({ place, hook, layer }: Station) =>
      place === flow.server.host && !layer && hook === "postrouting";
    const { station, match, nodes } = drawStation(scene, translates, legOf(flow, "request"));
    const chain = drawChain(scene, station, { nat: true });
    // The server takes a packet from its own address for a forgery.
    const source = flow.server.address[4];
    const comment = dice.name();
    chain.append(
      match,
      chain.tool === "nft" ? `snat ip to ${source}` : `-j SNAT --to-source ${source}`,
      comment,
    );
    return { nodes, quotes: [...chain.names, "snat", comment] };
  },
};

/** Rewrites a header without NAT: the hop limit before a node forwards, or the port before the server gets it. */
const rewrittenHeader: Fault = {
  mechanism: "netfilter",
  needs: { twoNodes: true, protocols: ["tcp", "udp"], by: ["pod", "address"] },
  inject(scene) {
    const { flow, dice, world } = scene;
    const hops = dice.chance(0.5);
    const places = hops ? [flow.client.host, flow.server.host] : [flow.server];
    const early = (one: Station) =>
      places.some((place) => place === one.place) && !one.layer && one.hook === "prerouting";
    const { station, match, nodes } = drawStation(scene, early, hops ? undefined : legOf(flow, "request"));
    const chain = nftChain(scene, station);
    const limit = flow.family === 6 ? "ip6 hoplimit set 1" : "ip ttl set 1";
    const statement = hops ? limit : `${flow.protocol} dport set ${world.ports.closed}`;
    chain.append(match, statement);
    return { nodes, quotes: [...chain.names, statement] };
  },
};

/** Listed as often as each should be drawn. */
export const netfilterFaults = [
  ...Array<Fault>(8).fill(dropRule),
  markedDrop,
  nftPolicy,
  iptablesPolicy,
  wrongDnat,
  wrongSnat,
  rewrittenHeader,
];
