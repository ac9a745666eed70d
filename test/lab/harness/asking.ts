import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { kubemend, serve, writeConfig } from "./kubemend.ts";
import type { Lab } from "./lab.ts";
import { until } from "./process.ts";
import { sandbox } from "./sandbox.ts";

export const raised = (findings) =>
  findings.filter(({ verdict, explainedBy }) => ["fault", "unsure"].includes(verdict) && !explainedBy);

let reports = 0;

/** Prints what a diagnosis or an incident raised, and keeps all of it with the lab's logs. */
function report(title: string, whole) {
  const file = `diagnosis-${++reports}.json`;
  writeFileSync(join(sandbox.logs, file), JSON.stringify(whole, null, 1));
  const findings = raised(whole.findings)
    .filter(({ summary }) => !summary.includes("probe pods are off"))
    .map(({ verdict, cause, playbook, summary, evidence = [], instructions = [] }) =>
      [`${verdict} ${cause ?? playbook}: ${summary}`, ...evidence, ...instructions].join("\n    "),
    );
  const steps = whole.plan?.steps.map(({ summary }) => `step: ${summary}`) ?? [];
  console.log([`${title} (${file})`, ...findings, ...steps].join("\n"));
}

/** Ways to ask the built kubemend about a lab. `user` is the value of `nodeAccess.ssh` for its servers. */
export function asking(lab: Lab, user: object) {
  async function diagnose(nodeAccess: object, ...flags: string[]) {
    const { configFile } = writeConfig(lab, { cluster: { nodeAccess } });
    const { code, json } = await kubemend(lab, ["diagnose", "--json", "--config", configFile, ...flags]);
    const { findings, plan } = json();
    report(`diagnose ${flags.join(" ")}: exit ${code}`, json());
    return { code, findings, plan, found: raised(findings) };
  }

  /** A server for this test. It reaches hosts by SSH alone, unless `more` has another `cluster`. */
  async function server(ssh = user, more = {}) {
    const own = await serve(lab, { cluster: { nodeAccess: { pods: false, ssh } }, ...more });
    onTestFinished(() => own.stop("SIGKILL"));
    return own;
  }

  /** The incidents that these alerts open, once they are diagnosed. */
  async function incidentsOf(own, ...alerts: Record<string, string>[]) {
    await own.alert(...alerts);
    const names = alerts.map(({ alertname }) => alertname);
    const incidents = await until("an answer", async () => {
      const signals = (await own.signals()).filter(({ name }) => names.includes(name));
      const ids = new Set(signals.map(({ incidentId }) => incidentId));
      const all = await Promise.all([...ids].map((id) => own.incident(id)));
      return signals.length === alerts.length && all.every(({ status }) => status !== "diagnosing") && all;
    });
    for (const one of incidents) report(`${one.status}: ${one.summary}`, one);
    return incidents;
  }

  /** The finding of one playbook, in the diagnosis that this alert starts on a new server. */
  async function answer(playbook: string, labels: Record<string, string>, more = {}) {
    const own = await server(user, more);
    const [{ findings }] = await incidentsOf(own, labels);
    await own.stop();
    return findings.find((one) => one.playbook === playbook);
  }

  return { diagnose, server, incidentsOf, answer };
}
