import { type Advice, code } from "../../../../shared/domain/advice.ts";
import type { Packet, Visit } from "../../../../shared/domain/facts/trace.ts";
import { isIpv6 } from "../../../../shared/domain/ip.ts";
import type { Drop } from "../../../../shared/domain/trace.ts";
import { CNIS } from "../../cni/index.ts";
import type { Cni } from "../adapters.ts";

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

/** A zone ends with a verdict that has no condition. Before firewalld 1.0 that stands in the hook's own chain. */
export function closedZone({ text }: Culprit, { steps }: Visit, hook: string): Drop["closedZone"] {
  const name = steps.map(({ verdict }) => /^goto filter_(?:IN|FWDI?)_(.+)/.exec(verdict)?.[1]).find(Boolean);
  const chain = /^table inet firewalld chain filter_(\S+): (?:reject|drop)/.exec(text)?.[1] ?? "";
  const isEnd = ["INPUT", "FORWARD", ...["IN", "FWD", "FWDI"].map((way) => `${way}_${name}`)].includes(chain);
  return isEnd && (hook === "input" || hook === "forward") ? { name, hook } : undefined;
}

export interface Blocked {
  /** Starts the sentence before a command. */
  where: string;
  packet: Packet;
  hook: string;
  /** The range that the packet's sender is in: the pods', or else just its own address. */
  range: string;
}

const both = (options: string) => [`firewall-cmd ${options}`, `firewall-cmd --permanent ${options}`];

export const trustInFirewalld = (where: string, range: string): Advice => [
  `${where}, let firewalld forward this traffic, now and after a reload:`,
  code(...both(`--zone=trusted --add-source=${range}`)),
];

function openInFirewalld({ chains }: Culprit, { where, packet, hook, range }: Blocked): Advice {
  if (hook !== "input") return trustInFirewalld(where, range);
  const zone = chains
    .map((chain) => /IN_([a-zA-Z0-9-]+)/.exec(chain)?.[1])
    .find((name) => name !== "policy" && name);
  const protocol = packet.protocol === "icmp" && isIpv6(packet.source) ? "ipv6-icmp" : packet.protocol;
  const opening = packet.port
    ? `--add-port=${packet.port}/${protocol}`
    : `--add-protocol=${protocol === "ipip" ? 4 : protocol}`;
  return [
    `${where}, open it in firewalld, now and after a reload:`,
    code(...both(`${zone ? `--zone=${zone} ` : ""}${opening}`)),
  ];
}

function cureInFirewalld(culprit: Culprit, blocked: Blocked): Advice {
  const { table, chains, firewalld, removal } = culprit;
  if (/_(deny|pre|direct)$/.test(chains[0] ?? ""))
    return [
      `Someone has told firewalld to deny this. ${blocked.where}, find that rule, and remove it if it is a mistake:`,
      code(
        "firewall-cmd --list-all-zones; firewall-cmd --list-all-policies; firewall-cmd --direct --get-all-rules",
      ),
    ];
  // Its own rules are in nftables, so no command of its own reaches this one.
  const isOutside = table !== "firewalld" && firewalld?.length;
  const leftOver = [
    "firewalld now keeps its rules in nftables, so this one has to go as well:",
    code(removal),
  ];
  return [...openInFirewalld(culprit, blocked), ...(isOutside ? leftOver : [])];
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
      return [
        `Find out who added it, and why, or it may come back. ${where}, this ${culprit.isPolicy ? "changes" : "removes"} it:`,
        code(culprit.removal),
      ];
    default:
      return [
        `${owner} writes this rule, and would put it back. Check its policies and settings, and its agent's log on that node.`,
      ];
  }
}
