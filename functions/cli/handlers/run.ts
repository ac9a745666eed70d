import { Incident } from "../../../shared/domain/incident.ts";
import { describeTarget } from "../../../shared/domain/target.ts";
import { note, print, printJson } from "../../terminal/output.ts";
import { printIncident, printNextStep, printStatusLine } from "../../terminal/views/incident.ts";
import { connect, incidentPath, type ServerOptions } from "./client.ts";
import { confirm, onTerminal } from "./decide.ts";
import { exitCodeOfIncident, follow } from "./follow.ts";
import { type TargetFlags, targetFrom } from "./target-flags.ts";

type RunOptions = ServerOptions & TargetFlags & { wait?: boolean; verbose?: boolean };

export async function run(playbook: string | undefined, options: RunOptions): Promise<number> {
  const client = connect(options);
  const opened = await client.post("/api/v1/incidents", { target: targetFrom(options), playbook }, Incident);
  note(`Following incident ${opened.id}, on ${describeTarget(opened.target)}. Ctrl-C leaves it running.`);
  let incident = await follow(client, opened, options.wait);
  if (options.json) {
    printJson(incident);
    return exitCodeOfIncident(incident);
  }

  note();
  printIncident(incident, options);
  const { id, status, plan } = incident;
  if (status === "awaiting-approval" && plan && onTerminal() && (await confirm("approve"))) {
    incident = await follow(
      client,
      await client.post(incidentPath(id, "/approve"), { planHash: plan.hash }, Incident),
    );
    print();
    printStatusLine(incident);
  }
  printNextStep(incident);
  return exitCodeOfIncident(incident);
}
