import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { serve } from "../harness/kubemend.ts";
import { until } from "../harness/process.ts";
import { sandbox } from "../harness/sandbox.ts";
import type { Area, Case } from "./case.ts";

/** The same for every case, so it tells kubemend nothing. */
export const ALERT = "ClusterNetworkProblem";

export interface Result {
  id: string;
  injected: string[];
  /** The first finding's cause; else `healthy` or `unsure`; or `error` when the case itself did not run. */
  diagnosed: string;
  right: boolean;
  /** Causes that were not injected, and for which a plan was drawn up. */
  wrongRepairs: string[];
  /** With `--repair`, how the incident ended, once traffic was seen to flow again. */
  repair?: string;
  /** Why the case, or its repair, did not go as it should. */
  trouble?: string;
  seconds: number;
}

function verdictOf({ findings }): string {
  const [first] = findings;
  if (first?.verdict === "fault") return first.cause;
  return !first || first.verdict === "unsure" ? "unsure" : "healthy";
}

/** The incident that the alert led to, and all that are not merged, once none is being diagnosed. */
async function diagnosis(server) {
  const { incidents, signal } = await until("the diagnosis", async () => {
    const [signal] = await server.signals();
    const incidents = await server.incidents();
    const settled = incidents.length > 0 && incidents.every(({ status }) => status !== "diagnosing");
    return (signal?.reason || (signal?.incidentId && settled)) && { incidents, signal };
  });
  if (!signal.incidentId) throw new Error(`The alert started no diagnosis: ${signal.reason}`);
  const full = await Promise.all(incidents.map(({ id }) => server.incident(id)));
  let lead = full.find(({ id }) => id === signal.incidentId);
  while (lead.mergedInto) lead = full.find(({ id }) => id === lead.mergedInto);
  return { lead, incidents: full.filter(({ mergedInto }) => !mergedInto) };
}

async function repair(server, lead, trial: Case<never>, world): Promise<string> {
  if (!lead.plan) throw new Error(`No repair was offered: ${lead.summary}`);
  if (await trial.works(world)) throw new Error("The fault went away before the repair");
  await server.approve(lead);
  const repaired = await server.waitFor(trial.ends, lead.id);
  await until("the repair to show", () => trial.works(world), 30_000);
  if (!trial.undoBreaksIt) return trial.ends;
  await server.undo(repaired);
  await server.waitFor("undone", lead.id);
  await until("the undo to show", async () => !(await trial.works(world)), 30_000);
  return `${trial.ends}, undone`;
}

/** One case, through a server of its own, so that no cool-down or budget carries over. */
export async function runCase(id: string, area: Area<never>, trial: Case<never>, world, repairs: boolean) {
  const startedAt = Date.now();
  const result: Result = {
    id,
    injected: trial.causes,
    diagnosed: "error",
    right: false,
    wrongRepairs: [],
    seconds: 0,
  };
  const { policy, ...overrides } = area.config?.(world) ?? {};
  const starting = serve(world.lab, { ...overrides, policy: { ...policy, mode: "approve" } });
  try {
    await Promise.all([starting, trial.inject?.(world)]);
    const server = await starting;
    if (trial.causes.length > 0 && trial.works)
      await until("the fault to show", async () => !(await trial.works(world)), 60_000);
    await server.alert({ alertname: ALERT, cluster: "lab", ...trial.labels });
    const { lead, incidents } = await diagnosis(server);
    writeFileSync(
      join(sandbox.logs, `${id.replace(/\W+/g, "-")}.json`),
      JSON.stringify([lead, ...incidents.filter((one) => one !== lead)], null, 2),
    );

    result.diagnosed = verdictOf(lead);
    result.right =
      trial.causes.length > 0 ? trial.causes.includes(result.diagnosed) : result.diagnosed === "healthy";
    const planned = incidents.filter(({ plan }) => plan).map(({ findings }) => findings[0].cause);
    result.wrongRepairs = planned.filter((cause) => !trial.causes.includes(cause));
    if (!result.right) result.trouble = lead.summary;
    else if (repairs && trial.ends) result.repair = await repair(server, lead, trial, world);
  } catch (error) {
    result.trouble = error.message;
  }
  await starting.then((server) => server.stop()).catch(() => {});
  try {
    await trial.heal?.(world);
    if (world.flows) await until("traffic to flow again", world.flows, 60_000);
  } catch (error) {
    result.trouble = `${result.trouble ?? ""} Could not heal: ${error.message}`.trim();
  }
  return { ...result, seconds: Math.round((Date.now() - startedAt) / 1000) };
}
