import { drawLeg } from "./flow.ts";
import type { Fault, Scene } from "./scene.ts";
import { fabric, type Place } from "./world.ts";

const direct = { by: ["pod", "address"] } satisfies Fault["needs"];

export function setSysctl(scene: Scene, place: Place, key: string, from: number, to: number) {
  scene.change(place, `echo ${to} >/proc/sys/net/${key}`, `echo ${from} >/proc/sys/net/${key}`);
}

/** Adds a route, a rule or the like with `ip`, and deletes it afterwards. */
export function ipAdd(scene: Scene, place: Place, object: string, what: string) {
  const ip = `ip -${scene.flow.family} ${object}`;
  scene.change(place, `${ip} add ${what}`, `${ip} del ${what}`);
}

const REFUSALS = ["blackhole", "unreachable", "prohibit"];

const deadRoute: Fault = {
  mechanism: "route",
  needs: { ...direct, twoNodes: true },
  inject(scene) {
    const { dice, flow } = scene;
    const { sender, receiver } = drawLeg(flow, dice);
    const place = dice.pick<Place>([sender, sender.host]);
    const route = [dice.pick(REFUSALS), receiver.address[flow.family]];
    ipAdd(scene, place, "route", route.join(" "));
    return { nodes: [place.node], quotes: route };
  },
};

const policyRouting: Fault = {
  mechanism: "route",
  needs: { ...direct, twoNodes: true },
  inject(scene) {
    const { dice, flow } = scene;
    const { sender, receiver } = drawLeg(flow, dice);
    const place = dice.pick<Place>([sender, sender.host, receiver.host]);
    const [to, refusal, table] = [
      receiver.address[flow.family],
      dice.pick(REFUSALS),
      dice.between(300, 9999),
    ];
    const ports = `ipproto ${flow.protocol} ${sender === flow.client ? "dport" : "sport"} ${flow.port}`;
    const selector = `pref ${dice.between(10, 30_000)} to ${to} ${flow.protocol !== "icmp" && dice.chance(0.4) ? ports : ""}`;
    if (dice.chance(0.5)) {
      ipAdd(scene, place, "rule", `${selector} ${refusal}`);
      return { nodes: [place.node], quotes: [to, refusal] };
    }
    ipAdd(scene, place, "route", `${refusal} default table ${table}`);
    ipAdd(scene, place, "rule", `${selector} lookup ${table}`);
    return { nodes: [place.node], quotes: [String(table)] };
  },
};

/** The way back goes round the tunnel, which works until the filter is strict. */
const strictReversePath: Fault = {
  mechanism: "rp-filter",
  needs: { ...direct, twoNodes: true, families: [4] },
  inject(scene) {
    const { sender, receiver } = drawLeg(scene.flow, scene.dice);
    const device = scene.dice.pick(["all", scene.world.tunnel.device[4]]);
    ipAdd(scene, receiver.host, "route", `${sender.address[4]} via ${sender.host.address[4]}`);
    setSysctl(scene, receiver.host, `ipv4/conf/${device}/rp_filter`, 0, 1);
    return { nodes: [receiver.node], quotes: ["rp_filter"] };
  },
};

const noForwarding: Fault = {
  mechanism: "forwarding",
  needs: { twoNodes: true },
  inject(scene) {
    const { dice, flow, world } = scene;
    const { host, routedBy } = dice.pick([flow.client, flow.server]);
    const keys = ["ip_forward", `conf/${routedBy}/forwarding`, `conf/${world.tunnel.device[4]}/forwarding`];
    const key = flow.family === 6 ? "ipv6/conf/all/forwarding" : `ipv4/${dice.pick(keys)}`;
    setSysctl(scene, host, key, 1, 0);
    return { nodes: [host.node], quotes: [key.split("/").at(-1)] };
  },
};

const wrongNeighbour: Fault = {
  mechanism: "neighbour",
  needs: { twoNodes: true },
  inject(scene) {
    const { dice, flow } = scene;
    const { sender, receiver } = drawLeg(flow, dice);
    const { place, entry, nodes } = dice.pick([
      { place: sender, entry: `${sender.gateway[flow.family]} dev eth0` },
      { place: receiver.host, entry: `${receiver.address[flow.family]} dev ${receiver.routedBy}` },
      // This frame leaves the node, for a MAC that nobody has.
      {
        place: sender.host,
        entry: `${receiver.host.address[flow.family]} dev eth0`,
        nodes: [sender.node, null],
      },
    ]);
    const mac = dice.mac();
    scene.change(place, `ip neigh replace ${entry} lladdr ${mac} nud permanent`, `ip neigh del ${entry}`);
    return { nodes: nodes ?? [place.node], quotes: [mac] };
  },
};

const wrongTunnelNeighbour: Fault = {
  mechanism: "neighbour",
  needs: { twoNodes: true },
  async inject(scene) {
    const { dice, flow, world } = scene;
    const { sender, receiver } = drawLeg(flow, dice);
    const [address] = receiver.host.block[flow.family].split("/");
    const entry = `${address} dev ${world.tunnel.device[flow.family]}`;
    const [{ lladdr }] = JSON.parse(await sender.host.sh(`ip -j neigh show ${entry}`));
    const set = (mac: string) => `ip neigh replace ${entry} lladdr ${mac} nud permanent`;
    scene.change(sender.host, dice.chance(0.5) ? set(dice.mac()) : `ip neigh del ${entry}`, set(lladdr));
    return { nodes: [sender.node], quotes: [address] };
  },
};

/** A veth silently drops a frame that is too large for the end that receives it. */
const smallMtu: Fault = {
  mechanism: "mtu",
  needs: { ...direct, twoNodes: true, protocols: ["icmp", "udp"], size: 1350 },
  inject(scene) {
    const { dice, flow } = scene;
    const { client, server } = flow;
    const [place, device] = dice.pick<[Place, string]>([
      [server, "eth0"],
      [client.host, client.veth],
    ]);
    const mtu = dice.between(1280, 1320);
    scene.change(place, `ip link set ${device} mtu ${mtu}`, `ip link set ${device} mtu ${client.mtu}`);
    return { nodes: [place.node], quotes: [String(mtu)] };
  },
};

const fullQueue: Fault = {
  mechanism: "tc",
  needs: { twoNodes: true },
  inject(scene) {
    const { dice, flow, world } = scene;
    const { sender, receiver } = drawLeg(flow, dice);
    const [place, device] = dice.pick<[Place, string]>([
      [sender, "eth0"],
      [sender.host, world.tunnel.device[flow.family]],
      [receiver.host, receiver.veth],
    ]);
    const qdisc = dice.pick(["pfifo limit 0", "bfifo limit 1", "tbf rate 1kbit burst 20 limit 20"]);
    scene.change(place, `tc qdisc add dev ${device} root ${qdisc}`, `tc qdisc del dev ${device} root`);
    return { nodes: [place.node], quotes: [qdisc.split(" ")[0]] };
  },
};

/** A filter hands the packet to a device that is down. */
const divertingFilter: Fault = {
  mechanism: "tc",
  needs: { twoNodes: true, families: [4] },
  inject(scene) {
    const { dice, flow, world } = scene;
    const { direction, sender, receiver } = drawLeg(flow, dice);
    const [place, device, side] = dice.pick<[Place, string, string]>([
      [sender.host, sender.veth, "ingress"],
      [sender.host, world.tunnel.device[4], "egress"],
      [receiver.host, world.tunnel.device[4], "ingress"],
      [receiver, "eth0", "ingress"],
    ]);
    const sink = dice.name();
    const match = `match ip ${direction === "request" ? "src" : "dst"} ${flow.client.address[4]}`;
    scene.change(place, `ip link add ${sink} type bridge`, `ip link del ${sink}`);
    scene.change(place, `tc qdisc add dev ${device} clsact`, `tc qdisc del dev ${device} clsact`);
    scene.change(
      place,
      `tc filter add dev ${device} ${side} protocol ip u32 ${match} action mirred egress redirect dev ${sink}`,
    );
    return { nodes: [place.node], quotes: [sink] };
  },
};

const filteringSwitch: Fault = {
  mechanism: "fabric",
  needs: { twoNodes: true },
  inject(scene) {
    const { sender } = drawLeg(scene.flow, scene.dice);
    const rule = `iifname ${sender.host.port} udp dport ${scene.world.tunnel.port} drop`;
    const table = `table bridge acl { chain acl { type filter hook forward priority 0; ${rule}; }; }`;
    scene.change(fabric, `nft '${table}'`, "nft delete table bridge acl");
    return { nodes: [null], quotes: [] };
  },
};

/** An IPsec policy, for which the interface has no mechanism of its own. */
const blockingXfrm: Fault = {
  mechanism: "other",
  needs: { ...direct, twoNodes: true },
  inject(scene) {
    const { dice, flow } = scene;
    const { sender, receiver } = drawLeg(flow, dice);
    const { host } = dice.pick([sender, receiver]);
    const policy = `src ${sender.address[flow.family]} dst ${receiver.address[flow.family]} dir fwd`;
    scene.change(host, `ip xfrm policy add ${policy} action block`, `ip xfrm policy del ${policy}`);
    return { nodes: [host.node], quotes: ["block"] };
  },
};

export const kernelFaults = [
  deadRoute,
  policyRouting,
  strictReversePath,
  noForwarding,
  wrongNeighbour,
  wrongTunnelNeighbour,
  smallMtu,
  fullQueue,
  divertingFilter,
  filteringSwitch,
  blockingXfrm,
];
