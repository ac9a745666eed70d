import type { Node } from "../../../shared/domain/facts/nodes.ts";
import { listOf } from "../../../shared/domain/text.ts";
import type { Distribution, Server } from "./adapters.ts";

/** What the servers were told to run. Only a distribution with a bundled CNI records that. */
export type CniChoice =
  | { is: "unrecorded" }
  | { is: "unclear"; why: string; configFile: string }
  | { is: "none"; distribution: Distribution; setting: string; servers: string[] }
  | { is: "bundled"; distribution: Distribution; cni: string };

export function serversOf({ bundledCni }: Distribution, nodes: readonly Node[]): Server[] {
  return nodes.flatMap((node) => bundledCni?.serverOn(node) ?? []);
}

export function chosenCni(distribution: Distribution, nodes: readonly Node[]): CniChoice {
  if (!distribution.bundledCni) return { is: "unrecorded" };
  const { configFile } = distribution.bundledCni;
  const servers = serversOf(distribution, nodes);
  const [first] = servers;
  if (!first)
    return { is: "unclear", configFile, why: `no ${distribution.name} server shows its arguments on a Node` };
  if (servers.some(({ cni }) => cni !== first.cni)) {
    const why = `the servers disagree: ${listOf(servers.map(({ name, cni }) => `${name} has ${cni}`))}`;
    return { is: "unclear", configFile, why };
  }
  const { cni, setting } = first;
  if (cni !== "none") return { is: "bundled", distribution, cni };
  return { is: "none", distribution, setting, servers: servers.map(({ name }) => name) };
}
