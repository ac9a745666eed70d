import { z } from "zod";
import type { Cluster } from "../../../shared/clients/cluster.ts";
import { withWorkloadClusters } from "../../../shared/clients/cluster-api/fleet.ts";
import { configuredFleet } from "../../../shared/clients/fleet.ts";
import type { Config } from "../../../shared/config/schema.ts";
import type { Check } from "../../../shared/domain/check.ts";
import { absent } from "../../../shared/domain/evidence.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { silentLog } from "../../../shared/log.ts";
import { checkCluster } from "./cluster.ts";

const Secret = z.object({ data: z.object({ value: z.string().default("") }).nullish() });

async function kubeconfigOf(link: NonNullable<Cluster["management"]>, suffix: string): Promise<string> {
  const at = { namespace: link.namespace, name: link.name + suffix };
  const secret = await link.cluster.kube.get({ groups: [""], plural: "secrets" }, at, Secret);
  if (secret !== absent && secret.data?.value) return Buffer.from(secret.data.value, "base64").toString();
  const reason = `Secret ${at.namespace}/${at.name} holds no kubeconfig`;
  throw new Failure("refused", reason, 'Put one under its key "value".');
}

/** The configured clusters, and then those that a server would find through Cluster API. */
export async function* checkFleet(config: Config): AsyncIterable<Check> {
  const configured = configuredFleet(config);
  const listed = await configured.list();
  for (const cluster of listed) yield* checkCluster(config, cluster.config);

  // A management cluster that cannot list its Clusters has just failed a check of its own.
  const fleet = withWorkloadClusters(configured, { config, log: silentLog });
  await Promise.all(listed.map(({ name }) => fleet.refresh(name)));
  for (const { name, management, config: settings } of await fleet.list()) {
    if (!management || listed.some((cluster) => cluster.name === name)) continue;
    yield* checkCluster(config, settings, () =>
      kubeconfigOf(management, config.workloadClusters.secretSuffix),
    );
  }
}
