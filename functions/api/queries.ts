import type { Config } from "../../shared/config/schema.ts";
import { Refusal } from "../../shared/domain/failure.ts";
import { Incident, type StoredIncident } from "../../shared/domain/incident.ts";
import type { Actor } from "../../shared/domain/journal.ts";
import type { Bundle } from "../../shared/domain/overview.ts";
import { Cause, type Playbook } from "../../shared/domain/playbook.ts";
import { resolvePolicy } from "../../shared/domain/policy.ts";
import { secretsIn } from "../../shared/domain/redact.ts";
import type { Signal } from "../../shared/domain/signal.ts";
import type { Page, Store } from "../../shared/store/store.ts";
import { redactBundle } from "../views/redact-bundle.ts";
import type { Runtime } from "../worker/runtime.ts";
import { visibleClusters } from "./access.ts";
import { type IncidentQuery, MAX_PAGE, type PlaybookList, type SignalQuery } from "./contract.ts";

// Reads that the API and the console share. Each keeps within the actor's clusters.

export async function listIncidents(
  store: Store,
  actor: Actor,
  query: IncidentQuery,
): Promise<Page<Incident>> {
  const { limit, cursor, cluster, status: statuses, playbook, merged } = query;
  const filter = { clusters: visibleClusters(actor, cluster), statuses, playbook, merged };
  const page = await store.listIncidents(filter, { limit: Math.min(limit, MAX_PAGE), cursor });
  return { ...page, items: page.items.map((incident) => Incident.parse(incident)) };
}

export function listSignals(store: Store, actor: Actor, query: SignalQuery): Promise<Page<Signal>> {
  const { limit, cursor, cluster, ...rest } = query;
  const filter = { ...rest, clusters: visibleClusters(actor, cluster) };
  return store.listSignals(filter, { limit: Math.min(limit, MAX_PAGE), cursor });
}

/** Another cluster's incident is not found, so that a scoped token learns nothing of it. */
export async function findIncident(store: Store, actor: Actor, id: string): Promise<StoredIncident> {
  const incident = /^[\w-]{1,64}$/.test(id) ? await store.incident(id) : undefined;
  if (incident && (actor.clusters?.includes(incident.target.cluster) ?? true)) return incident;
  throw new Refusal("not-found", `There is no incident ${id}.`);
}

export async function exportIncident(
  { store, engineApi, config }: Runtime,
  actor: Actor,
  id: string,
): Promise<Bundle> {
  await findIncident(store, actor, id);
  return redactBundle(await engineApi.bundle(id, actor), secretsIn(config));
}

export function listPlaybooks(
  config: Config,
  playbooks: readonly Playbook[],
  cluster?: string,
): PlaybookList {
  const policy = resolvePolicy(config.policy, config.clusters.find(({ name }) => name === cluster)?.policy);
  return {
    items: playbooks.map(({ name, title, layer, causes = [] }) => {
      const { enabled, mode } = policy.playbook(name);
      return { name, title, layer, enabled, mode, causes: causes.map((cause) => Cause.parse(cause)) };
    }),
  };
}
