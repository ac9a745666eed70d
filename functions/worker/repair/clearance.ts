import type { KubeReader } from "../../../shared/clients/kube.ts";
import { nodes } from "../../../shared/domain/facts/nodes.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { mayBeInPlace, type StoredIncident } from "../../../shared/domain/incident.ts";
import { attempt } from "../../../shared/domain/inquiry.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { formatDuration, SECOND } from "../../../shared/domain/time.ts";
import type { Hold } from "../guards/guard.ts";
import { checkGuards } from "../guards/guards.ts";
import { type Survey, surveyCluster } from "../guards/stand-downs.ts";
import { noteWrite } from "../guards/taken-nodes.ts";
import type { Write } from "../guards/write.ts";
import type { Change, Update } from "../incidents/change.ts";
import { gathererFor } from "../jobs/work.ts";
import { type RepairContext, updateIncident } from "./context.ts";
import { abandon } from "./finish.ts";

/** No write rests on an older reading of the nodes and the stand-downs. */
const MAX_READING_AGE_MS = 30 * SECOND;
/** A slower failure is a hang. Several of them in a row would outlast the age above. */
const HANG_MS = 3 * SECOND;

export interface Clearance {
  write: Write;
  /** The steps that the stand-downs are asked about. */
  steps: Step[];
  onHold(incident: StoredIncident, now: number, waitsFor: string, retryInMs?: number): Update;
  /** Records the intent, in the transaction in which the guards agree. Without it, nothing is reserved. */
  intend?(change: Change, incident: StoredIncident): Promise<unknown>;
}

/** An API server that hangs is waited for once. If each check waited, their reading would always be too old. */
async function apiToSurvey({ services, work, cluster, plan }: RepairContext): Promise<KubeReader> {
  const { kube } = cluster;
  if (!plan.withoutApi) return kube;
  const askedAt = await services.store.now();
  const listed = await gathererFor(services, work, cluster).answer(attempt(nodes()));
  const hangs = (await services.store.now()) - askedAt > HANG_MS;
  if (listed.state !== "failed" || !hangs) return kube;
  const fail = () => Promise.reject(new Failure("unavailable", listed.reason, listed.remedy));
  return { get: fail, getObject: fail, list: fail, text: fail, watch: (...args) => kube.watch(...args) };
}

async function survey(context: RepairContext, { write, steps }: Clearance): Promise<Survey & { at: number }> {
  const { services, work, cluster, incident, finding, plan, policy, scene } = context;
  const kube = await apiToSurvey(context);
  const now = await services.store.now();
  const reading = await gathererFor(services, work, cluster, kube).answer(
    surveyCluster(services.plugins.standDowns, write, {
      incidentId: incident.id,
      scene: { ...scene, now },
      target: incident.target,
      finding,
      plan,
      remaining: steps,
      done: plan.steps.filter((_, index) => mayBeInPlace(incident.repair?.steps[index])),
      nodes: [...new Set(steps.flatMap(({ node }) => node ?? []))],
      policy,
    }),
  );
  return { ...reading, at: now };
}

/**
 * The one way to a write, forward or back. It reads the cluster last, and then asks the guards and records the
 * intent in one transaction. False if the write is held back, in which case the incident says why.
 */
export async function clear(context: RepairContext, clearance: Clearance): Promise<boolean> {
  const { services, cluster, plan, policy } = context;
  const { write, onHold, intend } = clearance;

  async function passes(reading?: Survey & { at: number }): Promise<boolean> {
    const hold = await updateIncident(context, async (change, incident) => {
      const given = { change, incident, plan, write, policy, availability: reading?.availability };
      const found =
        (reading && holdIn(reading, write, change.now)) ?? (await checkGuards(services.config, given));
      if (found && "waitsFor" in found)
        await change.save(incident, ...onHold(incident, change.now, found.waitsFor, found.retryInMs));
      if (!found && reading && intend) {
        await noteWrite(change, cluster.name, write, policy);
        await intend(change, incident);
      }
      return found;
    });
    if (hold && "escalate" in hold) await abandon(context, "escalated", hold.escalate);
    return hold === undefined;
  }

  // The store's guards come first, so that a write that has to wait costs the cluster nothing.
  return (await passes()) && passes(await survey(context, clearance));
}

function holdIn({ waitsFor, at }: Survey & { at: number }, write: Write, now: number): Hold | undefined {
  if (waitsFor) return { waitsFor };
  if (now - at <= MAX_READING_AGE_MS || write.class === "restores-service") return undefined;
  return {
    waitsFor: `the cluster took over ${formatDuration(MAX_READING_AGE_MS)} to read, so the reading is too old to act on`,
  };
}
