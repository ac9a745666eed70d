import { parseSelector } from "../../../../shared/domain/calico-selector.ts";
import { type Absent, absent } from "../../../../shared/domain/evidence.ts";
import {
  calicoAddresses,
  clusterInformation,
  type FelixConfiguration,
  felixConfigurations,
} from "../../../../shared/domain/facts/calico.ts";
import {
  type FelixProfile,
  type FelixVariable,
  felixAgents,
} from "../../../../shared/domain/facts/felix-agents.ts";
import { isWindows, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, orElse, read, readList } from "../../../../shared/domain/inquiry.ts";

export interface CalicoVersion {
  text: string;
  /** Of Calico 3. */
  minor: number;
}

/** The first layer that sets a value. */
export type FelixSource =
  | { layer: "environment"; variable: FelixVariable }
  | { layer: "node" | "selector" | "default"; config: FelixConfiguration }
  | { layer: "unset" }
  | { layer: "unknown"; hiddenIn: string };

export interface FelixSetting {
  node: Node;
  /** Whether the node's calico-node pod is ready. */
  ready: boolean;
  version: CalicoVersion | undefined;
  source: FelixSource;
  /** As Felix gets it: text, not yet parsed. Undefined when unset or unknown. */
  value: string | undefined;
}

function parseVersion(text: string | undefined): CalicoVersion | undefined {
  const [version, minor] = /^v?3\.(\d+)(?:\.\d+)?/.exec(text ?? "") ?? [];
  return version ? { text: `v${version.replace(/^v/, "")}`, minor: Number(minor) } : undefined;
}

function imageVersion(image: string): CalicoVersion | undefined {
  // Calico Enterprise numbers its images differently.
  return /tigera\//.test(image) ? undefined : parseVersion(/:([^:/@]+)(@|$)/.exec(image)?.[1]);
}

/** The variable that sets `name`. Felix ignores case, and skips an empty value. */
export function variableFor({ variables }: FelixProfile, name: string): FelixVariable | undefined {
  const found = variables.findLast(
    (variable) => variable.name.toLowerCase() === `felix_${name.toLowerCase()}`,
  );
  return found?.value === "" ? undefined : found;
}

function valueIn({ spec }: FelixConfiguration, name: string): string | undefined {
  const value = Object.entries(spec).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
  return value === undefined || value === null || value === "" ? undefined : String(value);
}

/** The FelixConfigurations that apply to a node, the strongest first. */
function layersOf(configs: FelixConfiguration[]) {
  const byName = new Map(configs.map((config) => [config.metadata.name, config]));
  const age = ({ metadata }: FelixConfiguration) => `${metadata.creationTimestamp} ${metadata.name}`;
  const selecting = configs
    .filter(
      ({ metadata: { name }, spec }) => spec.nodeSelector && name !== "default" && !name.startsWith("node."),
    )
    .sort((a, b) => (age(a) < age(b) ? -1 : 1))
    .map((config) => ({ config, matches: parseSelector(config.spec.nodeSelector ?? "") }));

  return ({ metadata: { name, labels } }: Node, version: CalicoVersion | undefined) => {
    // Selectors came with v3.32. Only the oldest match counts, even where it leaves this setting out.
    const selected =
      version && version.minor < 32 ? undefined : selecting.find(({ matches }) => matches?.(labels));
    return [
      { layer: "node", config: byName.get(`node.${name}`) },
      { layer: "selector", config: selected?.config },
      { layer: "default", config: byName.get("default") },
    ] as const;
  };
}

function winner(
  name: string,
  profile: FelixProfile,
  layers: ReturnType<ReturnType<typeof layersOf>>,
): Pick<FelixSetting, "source" | "value"> {
  const variable = variableFor(profile, name);
  if (variable?.value !== undefined)
    return { source: { layer: "environment", variable }, value: variable.value };
  const hiddenIn = variable?.hiddenIn ?? profile.blindSpots[0];
  if (hiddenIn) return { source: { layer: "unknown", hiddenIn }, value: undefined };
  for (const { layer, config } of layers) {
    const value = config && valueIn(config, name);
    if (config && value !== undefined) return { source: { layer, config }, value };
  }
  return { source: { layer: "unset" }, value: undefined };
}

const NO_ENVIRONMENT: FelixProfile = { image: "", variables: [], blindSpots: [] };

/** With no pod to go by, Felix is taken to run wherever a node has published an address: as a service, or from the template. */
function withoutPods(cluster: Node[], found: { template: FelixProfile } | Absent) {
  const hosts = cluster.filter((node) => calicoAddresses(node).address && !isWindows(node));
  return {
    profile: found === absent ? NO_ENVIRONMENT : found.template,
    agents: hosts.map(({ metadata }) => ({ node: metadata.name, ready: found === absent })),
  };
}

function* reportedVersion(): Inquiry<CalicoVersion | undefined> {
  const information = yield* orElse(read(clusterInformation()), () => undefined);
  return information && information !== absent ? parseVersion(information.spec.calicoVersion) : undefined;
}

/**
 * What one of Felix's settings, such as "VXLANPort", comes to on every node that runs Felix. It reads only
 * the API, and follows Felix's order: environment, config file, then the node's, a selecting and the default
 * FelixConfiguration.
 */
export function* felixSetting(name: string): Inquiry<FelixSetting[]> {
  const [cluster, configs, found] = yield* all([
    readList(nodes()),
    readList(felixConfigurations()),
    read(felixAgents()),
  ]);
  const groups = found !== absent && found.groups.length > 0 ? found.groups : [withoutPods(cluster, found)];
  const reported = groups.every(({ profile }) => imageVersion(profile.image))
    ? undefined
    : yield* reportedVersion();

  const agentOn = new Map(
    groups.flatMap(({ profile, agents }) =>
      agents.map(({ node, ready }) => [node, { profile, ready }] as const),
    ),
  );
  const layers = layersOf(configs);
  return cluster.flatMap((node) => {
    const agent = agentOn.get(node.metadata.name);
    if (!agent) return [];
    const version = imageVersion(agent.profile.image) ?? reported;
    return { node, ready: agent.ready, version, ...winner(name, agent.profile, layers(node, version)) };
  });
}
