import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { type FelixSetting, felixSetting } from "./felix-setting.ts";

export const DEVICE = "vxlan.calico";
export const SETTING = "VXLANEnabled";

/** From this minor version on, Felix follows the pools where nothing sets the switch. */
const FOLLOWS_POOLS = 23;

/** Felix's VXLAN switch on one node. `enabled` is undefined where the API cannot tell. */
export type Switch = FelixSetting & { name: string; enabled: boolean | undefined };

/** Anything else, "none" included, wins its layer and then acts as unset. */
export function parseFlag(value: string | undefined): boolean | undefined {
  if (/^(true|1|yes|y|t)$/i.test(value ?? "")) return true;
  return /^(false|0|no|n|f)$/i.test(value ?? "") ? false : undefined;
}

/** For a cluster with a VXLAN pool. */
export function* vxlanSwitches(): Inquiry<Switch[]> {
  return (yield* felixSetting(SETTING)).map((setting) => {
    const { node, source, value, version } = setting;
    const whenUnset = version && source.layer !== "unknown" ? version.minor >= FOLLOWS_POOLS : undefined;
    return { ...setting, name: node.metadata.name, enabled: parseFlag(value) ?? whenUnset };
  });
}

/** Why the switch stands as it does, as a clause. */
export function reasonFor({ source, value, version, enabled }: Switch): string {
  const unset = !version
    ? "Calico before v3.23 takes that as off"
    : enabled
      ? `Calico ${version.text} then follows the pools`
      : `Calico ${version.text} takes that as off`;
  switch (source.layer) {
    case "unknown":
      return `it may be set in ${source.hiddenIn}`;
    case "unset":
      return `nothing sets vxlanEnabled, and ${unset}`;
    case "environment": {
      const { name, configMap } = source.variable;
      const origin = configMap ? ` (from ConfigMap ${configMap.metadata.name})` : "";
      const set = `calico-node's environment has ${name}=${value}${origin}`;
      return parseFlag(value) === undefined ? `${set}, which counts as unset, and ${unset}` : set;
    }
    default:
      return `FelixConfiguration ${source.config.metadata.name} has vxlanEnabled: ${value}`;
  }
}

export const namesOf = (switches: Switch[]) => switches.map(({ name }) => name);

/** Nodes whose switch stands for one reason, the largest group first. */
export function byReason(switches: Switch[]): [Switch, ...Switch[]][] {
  const groups = new Map<string, [Switch, ...Switch[]]>();
  for (const item of switches) {
    const key = reasonFor(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.entries()]
    .sort(([a, one], [b, other]) => other.length - one.length || a.localeCompare(b))
    .map(([, group]) => group);
}

export function where(some: Switch[], every: Switch[]): string {
  return some.length === every.length && some.length > 1 ? `all ${some.length} nodes` : listOf(namesOf(some));
}

export function describeReasons(some: Switch[], every: Switch[]): string[] {
  return byReason(some)
    .slice(0, 5)
    .map((group) => `On ${where(group, every)}, ${reasonFor(group[0])}.`);
}
