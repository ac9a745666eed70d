import type { FlowProtocol } from "../../domain/trace.ts";

/** The longest that a trace's rules and processes last. */
export const TRACE_SECONDS = 45;
export const TRACE_TABLE = "kubemend_trace_";

export interface Marking {
  /** Tells this trace's tables from those of any other. */
  id: string;
  protocol: FlowProtocol;
  six: boolean;
  ports: number[];
  tunnelPorts: number[];
}

const PRIORITY = { start: -2_147_483_647, middle: -99, end: 2_147_483_646 };
const IP_HOOKS = ["prerouting", "input", "forward", "output", "postrouting"];

/** The rules that pick out the flow, bare and inside a tunnel. Offsets are in bits. */
function markingRules({ protocol, six, ports, tunnelPorts }: Marking): string[] {
  const number = { tcp: 6, udp: 17, icmp: six ? 58 : 1 }[protocol];
  const [protocolAt, header] = six ? [48, 320] : [72, 160];
  const mark = "limit rate 2000/second burst 2000 packets meta nftrace set 1";
  const tunnels = [
    { match: `meta l4proto ${six ? 41 : 4}`, inner: 0 },
    // The UDP, VXLAN and Ethernet headers come first.
    ...(tunnelPorts.length > 0 ? [{ match: `udp dport { ${tunnelPorts.join(", ")} }`, inner: 240 }] : []),
  ];
  return (["request", "reply"] as const).flatMap((direction, index) => {
    const isFlow = (at: number, port: string | number) =>
      protocol === "icmp"
        ? `@th,${at},8 ${(six ? [128, 129] : [8, 0])[index]} @th,${at + 32},16 ${port}`
        : `@th,${at + 16 * index},16 ${port}`;
    return ports.flatMap((port) => [
      `meta l4proto ${number} ${isFlow(0, port)} ${mark}`,
      ...tunnels.map(
        ({ match, inner }) =>
          `${match} @th,${inner + protocolAt},8 ${number} ${isFlow(inner + header, port)} ${mark} comment "carries ${direction} ${port}"`,
      ),
    ]);
  });
}

/**
 * One line for each table, so that a kernel which lacks one family still gets the others. The `inet` table is last.
 * No rule gives a verdict or asks conntrack, which would switch it on. `live` empties itself, and then none matches.
 */
export function traceRuleset(marking: Marking, devices: string[], bridged: boolean): string {
  const live = `set live { type inet_proto; flags timeout; timeout ${TRACE_SECONDS}s; elements = { 1, 4, 6, 17, 41, 58 }; };`;
  const flow = `chain picks { ${markingRules(marking).join("; ")}; };`;
  const chain = (hook: string, at: keyof typeof PRIORITY, on = "") =>
    `chain ${hook}_${at} { type filter hook ${hook} ${on} priority ${PRIORITY[at]}; meta l4proto @live jump picks; };`;
  const table = (family: string, suffix: string, chains: string[]) =>
    `table ${family} ${TRACE_TABLE}${marking.id}${suffix} { flags owner; ${live} ${flow} ${chains.join(" ")} }`;
  const around = (hook: string, on?: string) => [chain(hook, "start", on), chain(hook, "end", on)];
  const onDevices = `devices = { ${devices.map((name) => `"${name}"`).join(", ")} }`;
  return [
    table("netdev", "_in", around("ingress", onDevices)),
    table("netdev", "_out", around("egress", onDevices)),
    ...(bridged ? [table("bridge", "", [...around("prerouting"), ...around("forward")])] : []),
    table("inet", "", [
      ...IP_HOOKS.flatMap((hook) => around(hook)),
      ...["prerouting", "output"].map((hook) => chain(hook, "middle")),
    ]),
  ].join("\n");
}
