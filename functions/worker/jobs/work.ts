import type { Cluster } from "../../../shared/clients/cluster.ts";
import type { KubeReader } from "../../../shared/clients/kube.ts";
import type { Job } from "../../../shared/domain/job.ts";
import type { Lease, StoreReader } from "../../../shared/store/store.ts";
import { Gatherer } from "../diagnosis/gatherer.ts";
import type { EngineServices } from "../engine-services.ts";
import type { JobHandler } from "../plugins.ts";
import { exclusively } from "./lease.ts";
import type { Sessions } from "./sessions.ts";

/** One run of one job. */
export interface Work {
  lease: Lease;
  /** Aborted when the lease is lost, or given up. */
  signal: AbortSignal;
  sessions: Sessions;
  /** False when the host is stopping, or its deadline comes within `ms`. The job then stores when to come back. */
  hasTime(ms: number): boolean;
  /** Offers a job that has just become due. True if it will be run here, with the same sessions, and need not be queued. */
  takeOver(job: Job, lane?: string): boolean;
  /** Makes another job due through `wake`, and runs it now with the same sessions, unless someone else has it. */
  runInPlace(job: Job, wake: () => Promise<void>): Promise<void>;
}

export interface EngineJob {
  kind: string;
  standing?(): Promise<string[]>;
  clusterOf?: JobHandler["clusterOf"];
  /** Whether it is part-way through something that a stop must wait for, however long its cluster takes. */
  mustFinish?(id: string, store: StoreReader): Promise<boolean>;
  run(id: string, work: Work): Promise<number | null>;
}

/** A fresh look at the cluster. */
export function gathererFor(
  services: EngineServices,
  work: Pick<Work, "sessions"> & { signal?: AbortSignal },
  cluster: Cluster,
  kube: KubeReader = cluster.kube,
): Gatherer {
  return new Gatherer({
    probes: services.plugins.probes,
    context: { cluster, kube, nodes: work.sessions.of(cluster) },
    alone: (experiment) => exclusively(services, `the experiment in ${cluster.name}`, experiment),
    signal: work.signal,
    onProbe({ kind, label }, { state }, tookMs) {
      services.metrics.probes.inc({ fact: kind, state });
      services.log.debug({ cluster: cluster.name, fact: label, state, tookMs: Math.round(tookMs) }, "probed");
    },
  });
}
