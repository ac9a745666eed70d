import { z } from "zod";
import type { Node } from "../../../shared/domain/facts/nodes.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { nameOf } from "./nodes.ts";

const DISTRIBUTIONS = ["rke2", "k3s"] as const;
type Distribution = (typeof DISTRIBUTIONS)[number];

/** What the servers of RKE2 or k3s were told to run. Other clusters record no such thing. */
export type Choice =
  | { is: "unrecorded" }
  | { is: "unclear"; why: string }
  | { is: "none"; distribution: Distribution; setting: string; servers: string[] }
  | { is: "bundled"; distribution: Distribution; cni: string };

interface Server {
  name: string;
  distribution: Distribution;
  args: string[];
  env: Record<string, string>;
}

function parsed<T>(schema: z.ZodType<T>, json: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(json ?? ""));
  } catch {
    return undefined;
  }
}

const distributionOf = ({ metadata }: Node) =>
  DISTRIBUTIONS.find((name) => `${name}.io/node-args` in metadata.annotations);

/** Agents never carry a server's flags, so their silence says nothing. */
function serversAmong(nodes: Node[]): Server[] {
  return nodes.flatMap((node) => {
    const distribution = distributionOf(node);
    const { annotations } = node.metadata;
    const args = parsed(z.array(z.string()), annotations[`${distribution}.io/node-args`]);
    if (!distribution || args?.[0] !== "server") return [];
    const env = parsed(z.record(z.string(), z.string()), annotations[`${distribution}.io/node-env`]) ?? {};
    return { name: nameOf(node), distribution, args, env };
  });
}

const commaSeparated = (text: string) =>
  text
    .split(",")
    .map((value) => value.trim())
    .filter(Boolean);

function valuesOf({ args }: Server, flag: string): string[] {
  return args.flatMap((word, index) => {
    if (word === flag) return commaSeparated(args[index + 1] ?? "");
    return word.startsWith(`${flag}=`) ? commaSeparated(word.slice(flag.length + 1)) : [];
  });
}

/** The CNI that one server deploys, and the setting that says so. */
function cniOf(server: Server): { cni: string; setting: string } {
  if (server.distribution === "k3s") {
    const off = valuesOf(server, "--flannel-backend").at(-1) === "none";
    return { cni: off ? "none" : "flannel", setting: "--flannel-backend=none" };
  }
  const flags = valuesOf(server, "--cni");
  const names = flags.length > 0 ? flags : commaSeparated(server.env.RKE2_CNI ?? "");
  const cni = names.find((name) => name !== "multus") ?? "canal";
  if (valuesOf(server, "--disable").includes(`rke2-${cni}`))
    return { cni: "none", setting: `disable: rke2-${cni}` };
  return { cni, setting: flags.length > 0 ? `cni: ${names.join(",")}` : `RKE2_CNI=${names.join(",")}` };
}

export function chosenCni(nodes: Node[]): Choice {
  const servers = serversAmong(nodes).map((server) => ({ ...server, ...cniOf(server) }));
  const [first] = servers;
  if (!first) {
    const distribution = nodes.map(distributionOf).find(Boolean);
    if (!distribution) return { is: "unrecorded" };
    return { is: "unclear", why: `no ${distribution} server shows its arguments on a Node` };
  }
  if (servers.some(({ cni }) => cni !== first.cni)) {
    return {
      is: "unclear",
      why: `the servers disagree: ${listOf(servers.map(({ name, cni }) => `${name} has ${cni}`))}`,
    };
  }
  const { distribution, cni, setting } = first;
  if (cni !== "none") return { is: "bundled", distribution, cni };
  return { is: "none", distribution, setting, servers: servers.map(({ name }) => name) };
}

export function kubeProxyIsDisabled(nodes: Node[]): boolean {
  return serversAmong(nodes).some(({ args }) => {
    const index = args.findIndex((word) => /^--disable-kube-proxy(=true)?$/.test(word));
    return index >= 0 && args[index + 1] !== "false";
  });
}
