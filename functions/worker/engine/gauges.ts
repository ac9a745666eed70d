import { Gauge, type Registry } from "prom-client";
import { OPEN_STATUSES } from "../../../shared/domain/incident.ts";
import { ENGINE } from "../../../shared/domain/journal.ts";
import { pausesOn } from "../../../shared/domain/pause.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import type { EngineServices } from "../engine-services.ts";
import { engineState } from "./overview.ts";
import { ALERT_NAMES } from "./self-check.ts";

async function readState(services: EngineServices) {
  const state = await engineState(services, { name: ENGINE, via: "metrics" });
  return { ...state, overdue: (await services.store.jobs.due(state.now, 1000)).length };
}
type State = Awaited<ReturnType<typeof readState>>;
type Sample = [labels: Record<string, string>, value: number];

/** Gauges that are read from the store at each scrape, so every replica reports the same. */
export function registerGauges(services: EngineServices, registry: Registry): void {
  let reading: Promise<State | undefined> | undefined;
  const state = () => {
    reading ??= readState(services)
      .catch(() => undefined)
      .finally(() => {
        reading = undefined;
      });
    return reading;
  };
  const gauge = (
    name: string,
    help: string,
    labelNames: string[],
    sample: (state: State | undefined) => Sample[] | undefined,
  ) =>
    new Gauge({
      name: `kubemend_${name}`,
      help,
      labelNames,
      registers: [registry],
      async collect() {
        const samples = sample(await state()) ?? [];
        this.reset();
        for (const [labels, value] of samples) this.set(labels, value);
      },
    });
  const perCluster = (
    name: string,
    help: string,
    value: (cluster: State["clusters"][number], state: State) => number | boolean,
  ) =>
    gauge(name, help, ["cluster"], (now) =>
      now?.clusters.map((one): Sample => [{ cluster: one.name }, Number(value(one, now))]),
    );

  gauge("store_up", "Whether the store can be read and written", [], (now) => [
    [{}, Number(now !== undefined && !services.store.health.outage())],
  ]);
  gauge(
    "jobs_due",
    "Jobs that are due and wait for a worker, up to 1000",
    [],
    (now) => now && [[{}, now.overdue]],
  );
  gauge("incidents_open", "Open incidents", ["cluster", "status"], (now) =>
    now?.clusters.flatMap(({ name: cluster }) =>
      OPEN_STATUSES.map((status): Sample => {
        const own = now.open.filter((one) => one.target.cluster === cluster && one.status === status);
        return [{ cluster, status }, own.length];
      }),
    ),
  );
  perCluster(
    "nodes_under_repair",
    "Nodes that count against the budget",
    ({ budget }) => budget.nodesUnderRepair.length,
  );
  perCluster("breaker_open", "Whether the breaker has stopped repairs", ({ breaker }) => breaker !== null);
  perCluster(
    "paused",
    "Whether a person has paused repairs",
    ({ name }, { pauses }) => pausesOn(pauses, name).length > 0,
  );
  perCluster(
    "workarounds",
    "Workarounds that are still in place",
    ({ name }, { workarounds }) => workarounds.filter(({ target }) => target.cluster === name).length,
  );
  gauge("source_up", "Whether a source answers, or has spoken in time", ["source"], (now) =>
    now?.sources.map(({ name, problem }): Sample => [{ source: name }, Number(problem === null)]),
  );
  gauge("source_last_heard_timestamp_seconds", "When a source last spoke", ["source"], (now) =>
    now?.sources.flatMap(({ name, lastHeardAt }): Sample[] =>
      lastHeardAt ? [[{ source: name }, Date.parse(lastHeardAt) / SECOND]] : [],
    ),
  );
  gauge(
    "alerts",
    "What kubemend finds wrong with itself",
    ["alert"],
    (now) =>
      now &&
      ALERT_NAMES.map((alert): Sample => [{ alert }, now.alerts.filter(({ name }) => name === alert).length]),
  );
}
