// Writes one rule in the words of nftables, or of either kind of iptables.
import type { Flow, Leg, Station } from "./flow.ts";
import type { Scene } from "./scene.ts";

export interface Match {
  protocol: Flow["protocol"];
  saddr?: string;
  daddr?: string;
  sport?: number;
  dport?: number;
}

/** Picks out the flow at a station. The server's address is left out where a Service's may stand for it. */
export function matchFor({ flow, dice, world }: Scene, leg: Leg, { layer }: Station): Match {
  const { family, protocol, client, server } = flow;
  if (layer === "outer") {
    return { protocol: "udp", saddr: leg.sender.host.address[family], dport: world.tunnel.port };
  }
  const own = client.address[family];
  const other = flow.by !== "service" && dice.chance(0.6) ? server.address[family] : undefined;
  const port = protocol === "icmp" ? undefined : flow.port;
  return leg.direction === "request"
    ? { protocol, saddr: own, daddr: other, dport: port }
    : { protocol, saddr: other, daddr: own, sport: port };
}

export const valuesOf = ({ saddr, daddr, sport, dport }: Match) =>
  [saddr, daddr, sport, dport].filter(Boolean).map(String);

/** A chain that every packet at the station passes, in a table of its own or in one of iptables'. */
export interface Chain {
  tool: "nft" | "iptables";
  /** The names that a quotation of one of its rules must have. */
  names: string[];
  mayReject: boolean;
  /** `verdict` is in the tool's own words. */
  append(match: Match, verdict: string, comment?: string): void;
}

interface Options {
  nat?: boolean;
  /** Nothing jumps to it. */
  unused?: boolean;
  /** Its rules are in the hooked chain itself. */
  flat?: boolean;
  policy?: "drop";
}

export function nftChain(
  scene: Scene,
  { place, hook, device, layer }: Station,
  options: Options = {},
): Chain {
  const { dice, flow } = scene;
  const ip = flow.family === 6 ? "ip6" : "ip";
  const family = device ? "netdev" : layer === "bridged" ? "bridge" : dice.pick([ip, "inet"]);
  const [table, base, inner] = [dice.name(), dice.name(), dice.name()];
  const nft = (command: string, undo?: string) => scene.change(place, `nft '${command}'`, undo);
  const priority = options.nat ? dice.between(-150, -101) : dice.pick([-450, -300, -150, -10, 0, 10, 200]);
  const type = `type ${options.nat ? "nat" : "filter"} hook ${hook}${device ? ` device "${device}"` : ""}`;
  const hooked = `{ ${type} priority ${priority}; policy ${options.policy ?? "accept"}; }`;
  nft(
    `add table ${family} ${table}; add chain ${family} ${table} ${base} ${hooked}`,
    `nft delete table ${family} ${table}`,
  );
  const flat = options.flat ?? (!options.unused && dice.chance(0.5));
  if (!flat) {
    const jump = `; add rule ${family} ${table} ${base} ${dice.pick(["jump", "goto"])} ${inner}`;
    nft(`add chain ${family} ${table} ${inner}${options.unused ? "" : jump}`);
  }
  const chain = flat ? base : inner;
  const words = ({ protocol, saddr, daddr, sport, dport }: Match) =>
    [
      saddr && `${ip} saddr ${saddr}`,
      daddr && `${ip} daddr ${daddr}`,
      protocol === "icmp" && `${flow.family === 6 ? "icmpv6" : "icmp"} type { echo-request, echo-reply }`,
      sport && `${protocol} sport ${sport}`,
      dport && `${protocol} dport ${dport}`,
    ]
      .filter(Boolean)
      .join(" ");
  return {
    tool: "nft",
    names: [table, chain],
    mayReject: !device && !layer && ["input", "forward", "output"].includes(hook),
    append(match, verdict, comment) {
      const rule = [words(match), dice.chance(0.5) && "counter", verdict, comment && `comment "${comment}"`];
      nft(`add rule ${family} ${table} ${chain} ${rule.filter(Boolean).join(" ")}`);
    },
  };
}

const TABLES = {
  prerouting: ["raw", "mangle"],
  input: ["filter", "filter", "mangle"],
  forward: ["filter", "filter", "mangle"],
  output: ["filter", "raw", "mangle"],
  postrouting: ["mangle"],
};

export const drawIptables = ({ flow, dice }: Scene) =>
  `ip${flow.family === 6 ? 6 : ""}tables-${dice.pick(["nft", "legacy"])}`;

function iptablesChain(scene: Scene, { place, hook }: Station, options: Options): Chain {
  const { dice, flow } = scene;
  const table = options.nat ? "nat" : dice.pick<string>(TABLES[hook]);
  const program = `${drawIptables(scene)} -t ${table}`;
  const add = (how: string, rule: string) =>
    scene.change(place, `${program} ${how} ${rule}`, `${program} -D ${rule}`);
  const flat = options.flat ?? (!options.unused && dice.chance(0.4));
  const chain = flat ? hook.toUpperCase() : dice.name().toUpperCase();
  if (!flat) {
    scene.change(place, `${program} -N ${chain}`, `${program} -X ${chain}`);
    if (!options.unused) add("-I", `${hook.toUpperCase()} -j ${chain}`);
  }
  const words = ({ protocol, saddr, daddr, sport, dport }: Match) => {
    // Neighbour discovery is ICMPv6 too.
    const echo = saddr === flow.server.address[6] || daddr === flow.client.address[6] ? 129 : 128;
    return [
      saddr && `-s ${saddr}`,
      daddr && `-d ${daddr}`,
      protocol === "icmp" && flow.family === 6 ? `-p icmpv6 --icmpv6-type ${echo}` : `-p ${protocol}`,
      sport && `--sport ${sport}`,
      dport && `--dport ${dport}`,
    ]
      .filter(Boolean)
      .join(" ");
  };
  return {
    tool: "iptables",
    names: [table, chain],
    mayReject: table === "filter",
    append(match, verdict, comment) {
      const note = comment ? ` -m comment --comment ${comment}` : "";
      add(flat ? "-I" : "-A", `${chain} ${words(match)}${note} ${verdict}`);
    },
  };
}

export function drawChain(scene: Scene, station: Station, options: Options = {}): Chain {
  if (options.nat) scene.afterwards(() => station.place.attempt(["conntrack", "-F"]));
  const onlyNft = station.device || station.layer === "bridged";
  return (onlyNft || scene.dice.chance(0.25) ? nftChain : iptablesChain)(scene, station, options);
}

export const verdictIn = ({ tool }: Chain, verdict: "drop" | "reject" | "return") =>
  tool === "nft" ? verdict : `-j ${verdict.toUpperCase()}`;
