import type { Dice } from "./dice.ts";
import type { Family, Place, Pod, World } from "./world.ts";

export interface Flow {
  client: Pod;
  server: Pod;
  /** A pod that takes no part, and whose traffic moves the decoys' counters. */
  bystander: Pod;
  family: Family;
  protocol: "tcp" | "udp" | "icmp";
  port: number;
  size?: number;
  /** How the client names the server. */
  by: "pod" | "address" | "service" | "name";
  /** TO without its port, and the address that the client sends to. A name has none until it is resolved. */
  target: string;
  address?: string;
}

/** What a fault needs of the flow that it breaks. */
export interface Needs {
  families?: Family[];
  protocols?: Flow["protocol"][];
  by?: Flow["by"][];
  twoNodes?: boolean;
  size?: number;
}

export function drawFlow({ pods, ports }: World, dice: Dice, needs: Needs): Flow {
  const [client, ...others] = dice.shuffle(pods);
  const together = !needs.twoNodes && dice.chance(0.15);
  const server = others.find(({ node }) => (node === client.node) === together);
  const spare = others.filter((pod) => pod !== server);
  const by = dice.pick(needs.by ?? ["pod", "address", "address", "service"]);
  const protocols = needs.protocols ?? ["tcp", "tcp", "udp", "icmp"];
  const drawn = dice.pick(needs.families ?? [4, 4, 4, 6]);
  const family = by === "name" ? 4 : drawn;
  const literal = family === 6 ? `[${server.address[6]}]` : server.address[4];
  // A pod's name stands for its first address, which is IPv6.
  const target = by === "pod" && family === 6 ? `pod/default/${server.name}` : literal;
  return {
    client,
    server,
    bystander: spare.find(({ node }) => node === client.node) ?? spare[0],
    family,
    protocol: dice.pick(protocols.filter((one) => one !== "icmp" || by !== "service")),
    port: dice.pick(ports.open),
    size: needs.size,
    by,
    ...(by === "name" ? { target: `${server.name}.corp.test` } : { target, address: server.address[family] }),
  };
}

export function requestFor({ client, target, protocol, port, size }: Flow) {
  const to = protocol === "icmp" ? target.replace(/^\[(.*)\]$/, "$1") : `${target}:${port}`;
  return { from: `pod/default/${client.name}`, to, protocol, size };
}

export type Request = ReturnType<typeof requestFor>;

export const argumentsFor = ({ from, to, protocol, size }: Request) => [
  "trace",
  from,
  to,
  "--protocol",
  protocol,
  ...(size ? ["--size", String(size)] : []),
];

/** Whether the generator's own packet is answered. */
export async function passes(world: World, flow: Flow, seconds: number): Promise<boolean> {
  const { client, protocol, port, size = 8 } = flow;
  const lookUp = () => client.attempt(["dig", "+short", "+tries=1", `@${world.lab.address}`, flow.target]);
  const address = flow.address ?? (await lookUp()).stdout.match(/^[\d.]+$/m)?.[0];
  if (!address) return false;
  const argv = world.traffic("exchange", protocol, address, protocol === "icmp" ? 0 : port, size, seconds);
  return (await client.attempt(argv)).code === 0;
}

/** The request or the reply, with the pods that send and receive it. */
export interface Leg {
  direction: "request" | "reply";
  sender: Pod;
  receiver: Pod;
}

export const legOf = ({ client, server }: Flow, direction: Leg["direction"]): Leg =>
  direction === "request"
    ? { direction, sender: client, receiver: server }
    : { direction, sender: server, receiver: client };

export const drawLeg = (flow: Flow, dice: Dice) => legOf(flow, dice.chance(0.6) ? "request" : "reply");

/** A netfilter hook that a packet passes. `outer` is the tunnel's packet, and `bridged` a frame on cni0. */
export interface Station {
  place: Place;
  hook: "ingress" | "prerouting" | "input" | "forward" | "output" | "postrouting" | "egress";
  device?: string;
  layer?: "outer" | "bridged";
}

export function stationsOf({ tunnel, cni }: World, { family }: Flow, { sender, receiver }: Leg): Station[] {
  const at = (place: Place, hooks: string, layer?: Station["layer"]) =>
    hooks.split(" ").map((word) => {
      const [hook, device] = word.split("@");
      return { place, hook, device, layer } as Station;
    });
  const [near, far, device] = [sender.host, receiver.host, tunnel.device[family]];
  const bridged = (place: Place, hooks: string) => (cni === "flannel" ? at(place, hooks, "bridged") : []);
  return [
    ...at(sender, "output postrouting egress@eth0"),
    ...at(near, `ingress@${sender.veth} prerouting forward postrouting`),
    ...bridged(near, "prerouting"),
    ...(near === far
      ? []
      : [
          ...at(near, `egress@${device}`),
          ...at(near, "output postrouting egress@eth0", "outer"),
          ...at(far, "ingress@eth0 prerouting input", "outer"),
          ...at(far, `ingress@${device} prerouting forward postrouting`),
        ]),
    ...bridged(far, "postrouting"),
    ...at(far, `egress@${receiver.veth}`),
    ...at(receiver, "ingress@eth0 prerouting input"),
  ];
}
