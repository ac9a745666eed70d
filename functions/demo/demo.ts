import { randomBytes } from "node:crypto";
import { Config } from "../../shared/config/schema.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { count } from "../../shared/domain/text.ts";
import { silentLog } from "../../shared/log.ts";
import { assemble } from "../hosts/assemble.ts";
import { EXIT, UsageError } from "../terminal/exit.ts";
import { interrupted } from "../terminal/interrupt.ts";
import { note, paint, print, printJson } from "../terminal/output.ts";
import type { Runtime } from "../worker/runtime.ts";
import { introduce, narrate } from "./narrate.ts";
import { play, signalsFor } from "./play.ts";
import { calicoScenarios, vxlanStage } from "./scenarios/calico.ts";
import { machineScenarios } from "./scenarios/machines.ts";
import { readinessScenarios } from "./scenarios/readiness.ts";
import type { Scenario } from "./scenarios/scenario.ts";
import { fleetOf, type SimulatedCluster } from "./simulation/cluster.ts";

interface Options {
  serve?: boolean;
  listen: string;
  json?: boolean;
}

const SCENARIOS = [...calicoScenarios, ...machineScenarios, ...readinessScenarios];

/** Nothing comes from a file or the environment, so the demo cannot reach a real cluster or store. */
function configFor(
  scenarios: Scenario[],
  clusters: SimulatedCluster[],
  listen: string,
  token: string,
): Config {
  const playbooks = Object.fromEntries(scenarios.map(({ playbook, settings = {} }) => [playbook, settings]));
  const parsed = Config.safeParse({
    listen,
    store: { url: "sqlite::memory:" },
    patrol: false,
    policy: { mode: "auto", playbooks },
    tokens: [{ name: "demo-operator", role: "operator", token }],
  });
  if (!parsed.success) throw new UsageError(`--listen ${parsed.error.issues[0]?.message}`);
  return { ...parsed.data, clusters: clusters.map(({ config }) => config) };
}

async function start(
  config: Config,
  clusters: SimulatedCluster[],
  serve: boolean,
): Promise<{ runtime: Runtime; url?: string; stop(): Promise<void> }> {
  const overrides = { fleet: fleetOf(...clusters), log: silentLog };
  if (serve) {
    const server = await import("../hosts/server.ts");
    return server.serve(config, ["api", "worker"], overrides).catch((error: unknown) => {
      // Only listening can fail here, and its remedy names a config, which the demo does not read.
      if (!(error instanceof Failure)) throw error;
      throw new Failure(
        error.kind,
        error.message,
        "Choose another address, as with --listen 127.0.0.1:9760.",
      );
    });
  }
  const { runtime, engine, close } = await assemble(config, overrides);
  await engine.startWorker();
  return { runtime, stop: close };
}

export async function demo({ serve = false, listen, json }: Options, scenarios = SCENARIOS): Promise<number> {
  const staged = scenarios.map((scenario) => ({ scenario, stage: scenario.setUp() }));
  const forVisitor = serve ? vxlanStage("demo-try-it", { policy: { mode: "approve" } }) : undefined;
  const clusters = [...staged.flatMap(({ stage }) => stage.clusters), ...(forVisitor?.clusters ?? [])];
  const token = randomBytes(18).toString("base64url");
  const { runtime, url, stop } = await start(configFor(scenarios, clusters, listen, token), clusters, serve);
  try {
    if (!json) introduce();
    const results = [];
    for (const [index, { scenario, stage }] of staged.entries()) {
      const outcome = await play(runtime, scenario, stage);
      if (!json) narrate(`${index + 1}/${staged.length}`, scenario, outcome);
      results.push({ playbook: scenario.playbook, ...outcome });
    }

    const wrong = results.filter(({ problems }) => problems.length > 0).length;
    const faults = count(results.length, "simulated fault");
    if (json) printJson({ simulated: true, results });
    else if (wrong > 0) print("\n", paint("red", `${wrong} of ${faults} did not end as they should.`));
    else {
      print("\n", paint("green", `All ${faults} ended as they should.`));
      print('Next: "kubemend diagnose" looks at the cluster of your kubeconfig, and repairs nothing.');
    }

    if (forVisitor) {
      const stopping = interrupted();
      await runtime.engineApi.accept(await signalsFor(runtime, forVisitor));
      note(
        "\nThe console is at ",
        paint("bold", `${url}/`),
        `, over the simulated clusters. Sign in with the token ${token}`,
      );
      note(`For the command line: export KUBEMEND_URL=${url} KUBEMEND_TOKEN=${token}`);
      note("One more repair waits there for your approval. Ctrl-C ends the demo.");
      await stopping;
    }
    return wrong > 0 ? EXIT.failed : EXIT.ok;
  } finally {
    await stop();
  }
}
