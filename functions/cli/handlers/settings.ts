import { resolve } from "node:path";
import { implicitCluster } from "../../../shared/clients/fleet/fleet.ts";
import { type ClusterConfig, SshConfig } from "../../../shared/config/cluster.ts";
import { loadConfig } from "../../../shared/config/load.ts";
import type { Config } from "../../../shared/config/schema.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { loadPlaybooks } from "../../hosts/playbooks.ts";
import { UsageError } from "../../terminal/exit.ts";

export interface ConfigOptions {
  config?: string;
  cluster?: string;
  kubeconfig?: string;
  context?: string;
  image?: string;
  host?: string;
  sshKey?: string;
  knownHosts?: string;
}

async function chosenCluster({ clusters }: Config, options: ConfigOptions): Promise<ClusterConfig> {
  const { cluster, kubeconfig, context } = options;
  const [first, ...others] = clusters;
  if (!first)
    return { ...(await implicitCluster({ kubeconfig, context })), ...(cluster && { name: cluster }) };
  const chosen =
    cluster === undefined && others.length === 0 ? first : clusters.find(({ name }) => name === cluster);
  if (chosen) return chosen;
  throw new UsageError(
    `Say with --cluster which cluster these flags are for: ${listOf(clusters.map(({ name }) => name))}.`,
  );
}

/** The config, checked against the playbooks, with the command's flags laid over the cluster that it is about. */
export async function readConfig(options: ConfigOptions): Promise<Config> {
  const config = await loadConfig(options.config || undefined, { playbooks: loadPlaybooks });
  const { kubeconfig, context, image, host, sshKey, knownHosts } = options;
  const wantsSsh = Boolean(host || sshKey || knownHosts);
  if (!kubeconfig && !context && !image && !wantsSsh) return config;

  const chosen = await chosenCluster(config, options);
  const ssh = {
    ...(chosen.nodeAccess.ssh ?? SshConfig.parse({})),
    ...(sshKey && { keyFile: resolve(sshKey) }),
    ...(knownHosts && { knownHostsFile: resolve(knownHosts) }),
  };
  const changed: ClusterConfig = {
    ...chosen,
    ...(kubeconfig && { kubeconfig: resolve(kubeconfig) }),
    ...(context && { context }),
    nodeAccess: { ...chosen.nodeAccess, ...(image && { image }), ...(wantsSsh && { ssh }) },
  };
  return { ...config, clusters: [changed, ...config.clusters.filter((cluster) => cluster !== chosen)] };
}
