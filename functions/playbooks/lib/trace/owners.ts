import { type Advice, code } from "../../../../shared/domain/advice.ts";
import type { Packet, Visit } from "../../../../shared/domain/facts/trace.ts";
import { isIpv6 } from "../../../../shared/domain/ip.ts";
import { CNIS } from "../../cni/index.ts";
import type { Cni } from "../adapters.ts";
import { firewallCommands } from "../firewall-cmd.ts";
import { zoneOf } from "./firewalld-zones.ts";

/** A rule that was caught in the act, and what is known of its surroundings. */
export interface Culprit {
  /** As its own tool prints it, with its table and chain. */
  text: string;
  table: string;
  /** The chains that led to it, its own first. */
  chains: string[];
  /** The table's other chains. */
  neighbours: string[];
  isPolicy: boolean;
  /** The command that removes it. */
  removal: string;
  /** For a chain's policy, the start of a command that puts a rule first in that chain. */
  insertion?: string;
  /** firewalld's forwarding rules, if it runs. */
  firewalld?: string[];
}

const OWNERS: [string, RegExp][] = [
  ["firewalld", /^firewalld$|_ZONES(_SOURCE)?$|_direct$|^(IN|FWD[IO]?)_[a-z]/],
  ["ufw", /^ufw6?-/],
  ["Docker", /^DOCKER|^docker-bridges$/],
  ["fail2ban", /^f2b-/],
  ["kube-proxy", /^KUBE-|^kube-proxy$/],
];

export function ownerOf(culprit: Culprit, running: Cni | undefined): string {
  const { table, chains, neighbours, isPolicy, firewalld, text } = culprit;
  const cnis = [...(running ? [running] : []), ...CNIS.toReversed()];
  const ownerOfName = (name: string) =>
    cnis.find((cni) => cni.chains?.test(name))?.name ?? OWNERS.find(([, names]) => names.test(name))?.[0];
  const named = (isPolicy ? [table] : [table, ...chains]).map(ownerOfName).find(Boolean);
  if (named) return named;
  // These set a built-in chain's policy, or end it with a rule of their own.
  const present = neighbours.map(ownerOfName);
  if (isPolicy && present.includes("ufw")) return "ufw";
  if (isPolicy && chains[0] === "FORWARD" && present.includes("Docker")) return "Docker";
  const endsChain = /-A (INPUT|FORWARD) -j REJECT/.test(text);
  if (endsChain && (firewalld || present.includes("firewalld"))) return "firewalld";
  return ownerOfName(/--comment "?([\w-]+)/.exec(text)?.[1]?.replace(/^cali$/, "cali-") ?? "") ?? "unknown";
}

export interface Blocked {
  /** Starts the sentence before a command. */
  where: string;
  packet: Packet;
  hook: string;
  /** The range that the packet's sender is in: the pods', or else just its own address. */
  range: string;
  /** It is a reply, whose destination port is the client's passing choice. */
  isReply: boolean;
  /** Whether that range has pods in it, and no node. */
  onlyPods: boolean;
  /** The rules that it met in the table that stopped it. */
  steps: Visit["steps"];
}

const LIST_FIREWALLD = code(
  "firewall-cmd --list-all-zones; firewall-cmd --list-all-policies; firewall-cmd --direct --get-all-rules",
);

/** A trusted source also reaches every port of the node, so only a range of pods is offered. */
export function forwardInFirewalld({
  where,
  range,
  onlyPods,
}: Pick<Blocked, "where" | "range" | "onlyPods">): Advice {
  if (!onlyPods)
    return [
      `${range} is not known to be a range of pods alone, so do not trust it as a whole. ${where}, let a policy of firewalld forward just this traffic. This shows what is set:`,
      LIST_FIREWALLD,
    ];
  return [
    `${where}, let firewalld forward this traffic, now and after a reload:`,
    firewallCommands([{ opening: { zone: "trusted", source: range } }]),
  ];
}

function openInFirewalld(zone: string | undefined, { where, packet, range, onlyPods }: Blocked): Advice {
  const protocol = packet.protocol === "icmp" && isIpv6(packet.source) ? "ipv6-icmp" : packet.protocol;
  const what =
    packet.port && packet.protocol !== "icmp"
      ? { port: { number: packet.port, protocol } }
      : { protocol: protocol === "ipip" ? "4" : protocol };
  return [
    `${where}, open it in firewalld, now and after a reload${onlyPods ? "" : ", and likewise for each other sender"}:`,
    firewallCommands([{ opening: { zone, source: onlyPods ? range : packet.source, ...what } }]),
  ];
}

function cureInFirewalld({ table, chains, firewalld, removal }: Culprit, blocked: Blocked): Advice {
  const { where, hook, steps } = blocked;
  // iptables-legacy shows the chains, and not the rules that chose them.
  const name = chains.map((chain) => /^(?:IN|FWDI?)_([a-zA-Z0-9-]+)/.exec(chain)?.[1]).find(Boolean);
  const zone = zoneOf(steps) ?? { name, deliberate: name === "drop" || name === "block" };
  // A zone's own verdict is only for what comes in or is forwarded.
  if (/_(deny|pre|post|direct)$|_policy_/.test(chains[0] ?? "") || (hook !== "input" && hook !== "forward"))
    return [
      `Someone has told firewalld to deny this. ${where}, find that rule, and remove it if it is a mistake:`,
      LIST_FIREWALLD,
    ];
  if (zone.deliberate)
    return [
      `Someone has put this traffic in the zone ${zone.name}. ${where}, see what that zone is for, and change it if it is a mistake:`,
      LIST_FIREWALLD,
    ];
  // Its own rules are in nftables, so no command of its own reaches this one.
  const isOutside = table !== "firewalld" && firewalld?.length;
  const leftOver = [
    "firewalld now keeps its rules in nftables, so this one has to go as well:",
    code(removal),
  ];
  return [
    ...(hook === "input" ? openInFirewalld(zone.name, blocked) : forwardInFirewalld(blocked)),
    ...(isOutside ? leftOver : []),
  ];
}

/** A chain that drops by default does so on purpose, so it gets one more rule and keeps its policy. */
function acceptInChain(
  insertion: string,
  { where, packet, hook, range, onlyPods, isReply }: Blocked,
): Advice {
  const { protocol } = packet;
  const source = onlyPods ? range : packet.source;
  const [end, number] = isReply ? ["sport", packet.sourcePort] : ["dport", packet.port];
  const hasPort = hook !== "forward" && (protocol === "tcp" || protocol === "udp");
  const rule = insertion.startsWith("nft ")
    ? `${isIpv6(source) ? "ip6" : "ip"} saddr ${source}${hasPort ? ` ${protocol} ${end} ${number}` : ""} accept`
    : `-s ${source}${hasPort ? ` -p ${protocol} --${end} ${number}` : ""} -j ACCEPT`;
  return [
    `That chain drops all that no rule accepts. Find out who keeps it, or the change may not last. ${where}, this accepts ${hasPort ? "this port" : "all traffic"} from ${source}${onlyPods ? "" : ", and each other sender needs the same"}:`,
    code(`${insertion} ${rule}`),
  ];
}

/** In the owner's terms, because an owner puts back a rule that is deleted behind its back. */
export function cureFor(owner: string, culprit: Culprit, blocked: Blocked): Advice {
  const { where, packet, hook, range } = blocked;
  const iptables = isIpv6(packet.source) ? "ip6tables" : "iptables";
  switch (owner) {
    case "firewalld":
      return cureInFirewalld(culprit, blocked);
    case "ufw": {
      const port =
        packet.port && packet.protocol !== "icmp"
          ? ` to any port ${packet.port} proto ${packet.protocol}`
          : "";
      const allow = {
        forward: `route prepend allow from ${range}`,
        output: `prepend allow out to ${packet.destination}`,
      }[hook];
      return [`${where}, allow it in ufw:`, code(`ufw ${allow ?? `prepend allow from ${range}${port}`}`)];
    }
    case "Docker":
      return culprit.isPolicy
        ? [
            `${where}, let forwarded packets through:`,
            code(culprit.removal),
            'Docker sets this policy when it starts. From Docker 28, "ip-forward-no-drop": true in /etc/docker/daemon.json stops that.',
          ]
        : [
            `${where}, accept the traffic in the chain that Docker leaves to you, and do the same at boot:`,
            code(`${iptables} -I DOCKER-USER -s ${range} -j ACCEPT`),
          ];
    case "fail2ban":
      return [
        `${where}, lift the ban, and add the address to ignoreip:`,
        code(`fail2ban-client unban ${packet.source}`),
      ];
    case "kube-proxy":
      return [
        "kube-proxy writes this rule from the Service and its endpoints. If those are right, read its log on that node.",
      ];
    case "unknown":
      if (culprit.insertion) return acceptInChain(culprit.insertion, blocked);
      return [
        `Find out who added it, and why, or it may come back. ${where}, this removes it:`,
        code(culprit.removal),
      ];
    default:
      return [
        `${owner} writes this rule, and would put it back. Check its policies and settings, and its agent's log on that node.`,
      ];
  }
}
