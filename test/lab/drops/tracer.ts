// The only file of the generator that touches kubemend. It hands a request over, and gives back the JSON.
import { readConfig } from "../../../functions/cli/handlers/settings.ts";
import { openOneShot } from "../../../functions/hosts/one-shot.ts";
import { traceFlow } from "../../../functions/playbooks/lib/trace/trace-flow.ts";
import { configuredFleet } from "../../../shared/clients/fleet/fleet.ts";
import { kubemend } from "../harness/kubemend.ts";
import type { Lab } from "../harness/lab.ts";
import { argumentsFor, type Request } from "./flow.ts";

export type Tracer = Awaited<ReturnType<typeof inProcess>>;

export const byCommand = (lab: Lab) => async (request: Request) => {
  const { code, stdout, stderr } = await kubemend(lab, [...argumentsFor(request), "--json"]);
  return stdout.startsWith("{") ? JSON.parse(stdout) : { result: `exit ${code}: ${stderr.trim()}` };
};

/** What the command does, but all cases share the probe pods. Each trace still gathers its own evidence. */
export async function inProcess(lab: Lab) {
  const config = await readConfig({ kubeconfig: lab.kubeconfig });
  const [real] = await configuredFleet(config).list();
  let session = real.openSession({ id: "drops" });
  let since = Date.now();
  const cluster = { ...real, openSession: () => ({ ...session, close: async () => {} }) };
  const oneShot = await openOneShot(config, {
    fleet: { list: async () => [cluster], get: async () => cluster },
  });
  return async (request: Request) => {
    // A session replaces a pod that nears its deadline, which must not happen in the middle of a trace.
    if (Date.now() - since > 600_000) {
      await session.close();
      [session, since] = [real.openSession({ id: `drops-${since}` }), Date.now()];
    }
    return oneShot.record(undefined, traceFlow(request)).then(
      ({ answer, facts }) => ({ ...answer, recording: { request, facts } }),
      (error) => ({ result: `an error: ${error.stack}` }),
    );
  };
}
