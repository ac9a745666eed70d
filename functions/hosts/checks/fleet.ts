import { withWorkloadClusters } from "../../../shared/clients/cluster-api/fleet.ts";
import { kubeconfigSecret } from "../../../shared/clients/cluster-api/kubeconfig-secret.ts";
import { configuredFleet } from "../../../shared/clients/fleet/fleet.ts";
import type { Config } from "../../../shared/config/schema.ts";
import type { Check } from "../../../shared/domain/check.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import { silentLog } from "../../../shared/log.ts";
import { checkCluster } from "./cluster.ts";

/** The configured clusters, and then those that a server would find through Cluster API. */
export async function* checkFleet(config: Config, runbooks: readonly Playbook[]): AsyncIterable<Check> {
  const configured = configuredFleet(config);
  const listed = await configured.list();
  for (const cluster of listed) yield* checkCluster(config, runbooks, cluster.config);

  // A management cluster that cannot list its Clusters has just failed a check of its own.
  const fleet = withWorkloadClusters(configured, { config, log: silentLog });
  await Promise.all(listed.map(({ name }) => fleet.refresh(name)));
  for (const { name, management, config: settings } of await fleet.list()) {
    if (!management || listed.some((cluster) => cluster.name === name)) continue;
    const secret = kubeconfigSecret(management.cluster, management, config.workloadClusters.secretSuffix);
    yield* checkCluster(config, runbooks, settings, secret.read);
  }
}
