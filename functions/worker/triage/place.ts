import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../shared/domain/failure.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import type { Placement, Signal } from "../../../shared/domain/signal.ts";
import { MINUTE, SECOND } from "../../../shared/domain/time.ts";
import { type EngineServices, policyOf } from "../engine-services.ts";
import { transact } from "../incidents/change.ts";
import type { EngineJob, Work } from "../jobs/work.ts";
import type { Locator } from "../plugins.ts";
import { alertOf } from "./answers.ts";
import { mayLook, placeOnObject } from "./objects.ts";
import { fileSignals, type Located } from "./signal-router.ts";

const BATCH = 500;
const FLOOD = 8;
const GATHER_MS = 100;
const SURGE = 100;
const LONGEST_YIELD_MS = 5 * SECOND;
const SATURATED = 0.9;
/** After this long, a locator's outage becomes the signal's reason, so that it holds up no others. */
const PATIENCE_MS = 5 * MINUTE;

/** One runbook whose `wants` throws must not keep every signal from being placed. */
function playbooksWanting({ plugins, log }: EngineServices): (signal: Signal) => Playbook[] {
  const choosy = plugins.playbooks.filter(({ wants }) => wants);
  return (signal) =>
    choosy.filter((playbook) => {
      try {
        return playbook.wants?.(signal);
      } catch (error) {
        log.warn({ playbook: playbook.name, error: messageOf(error) }, "its wants() threw");
        return false;
      }
    });
}

async function locateWith(
  services: EngineServices,
  locator: Locator | undefined,
  signals: Signal[],
): Promise<Placement[]> {
  if (!locator)
    return signals.map(({ source }) => ({ reason: `Nothing is set up to place signals from ${source}.` }));
  const wanting = playbooksWanting(services);
  const wanted = (signal: Signal) => wanting(signal).some((one) => mayLook(one, signal));
  const listed = (signal: Signal) => !!alertOf(services.plugins.playbooks, signal)?.checkedBy.length;
  try {
    return await locator.locate(signals, wanted, listed);
  } catch (error) {
    const waitedMs = (await services.store.now()) - Date.parse(signals[0]?.lastSeenAt ?? "");
    if (waitedMs < PATIENCE_MS) throw error;
    return signals.map(() => ({ reason: `Its target could not be found: ${messageOf(error)}` }));
  }
}

export async function locate(
  services: EngineServices,
  signals: Signal[],
): Promise<{ located: Located[]; errors: unknown[] }> {
  const locatorOf = ({ source }: Signal) =>
    services.plugins.locators.find(({ sources }) => sources.includes(source));
  const placements = new Map<Signal, Placement | undefined>();
  const errors: unknown[] = [];
  const asking = [...new Set(signals.map(locatorOf))].map(async (locator) => {
    const own = signals.filter((signal) => locatorOf(signal) === locator);
    const found = await locateWith(services, locator, own);
    for (const [index, signal] of own.entries())
      placements.set(signal, found[index] ?? { reason: "It names no target." });
  });
  await Promise.all(asking.map((asked) => asked.catch((error: unknown) => errors.push(error))));
  const wanting = playbooksWanting(services);
  const located = signals.flatMap((signal) => {
    const placement = placements.get(signal);
    return placement ? placeOnObject(signal, placement, wanting(signal)) : [];
  });
  return { located, errors };
}

/** Signals that `leave` an incident do not stay for its cool-down. */
export async function file(
  services: EngineServices,
  work: Work,
  located: Located[],
  leave?: string,
): Promise<void> {
  const names = new Set(located.flatMap(({ placement }) => placement.target?.cluster ?? []));
  const clusters = await Promise.all([...names].map((name) => services.fleet.get(name)));
  const coolDownMs = (name: string | undefined) =>
    policyOf(
      services.config,
      clusters.find((cluster) => cluster?.name === name),
    ).coolDownMs;
  const { playbooks } = services.plugins;
  await transact(services, work, (change) => fileSignals(change, located, coolDownMs, playbooks, leave), {
    repeatable: true,
  });
}

/**
 * Waits under the lease, where wake-ups merge, so that a flood is placed in large batches. A surge has had its
 * diagnosis started by now, so its later signals also give way to the senders who still wait for an answer.
 */
async function gather(placed: number, work: Work): Promise<void> {
  const yieldUntil = performance.now() + (placed >= SURGE ? LONGEST_YIELD_MS : 0);
  for (let busy = true; busy; ) {
    const before = performance.eventLoopUtilization();
    await sleep(GATHER_MS);
    const { utilization } = performance.eventLoopUtilization(before);
    busy = utilization > SATURATED && performance.now() < yieldUntil && work.hasTime(0);
  }
}

/** Gives each waiting signal an incident, or a reason why it has none. */
export function placeHandler(services: EngineServices): EngineJob {
  return {
    kind: "place",
    clusterOf: (id) => id || undefined,
    async run(id, work) {
      const signals = await services.store.waitingSignals(id || null, BATCH);
      if (signals.length === 0) return null;
      const { located, errors } = await locate(services, signals);
      await file(services, work, located);
      if (errors.length > 0) throw errors[0];
      if (signals.length === BATCH) return 0;
      if (signals.length >= FLOOD) await gather(signals.length, work);
      return null;
    },
  };
}
