import type { Cluster } from "../../../shared/clients/cluster.ts";
import { reasonOf } from "../../../shared/domain/failure.ts";
import { shellWord } from "../../../shared/domain/text.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import type { DiagnoseRequest, OneShot } from "../../hosts/one-shot.ts";
import { EXIT_BY_VERDICT } from "../../terminal/exit.ts";
import { heading, paint, paragraph, print, printJson, progress } from "../../terminal/output.ts";
import { printFleet } from "../../terminal/views/fleet.ts";
import { printReport } from "../../terminal/views/report.ts";
import { gravestFirst } from "../../views/health.ts";

const AT_ONCE = 8;
/** A login by a credential plugin counts as silence too, and often takes a second. */
const PATIENCE_MS = 3 * SECOND;

type Request = Pick<DiagnoseRequest, "playbook" | "apiOnly">;

/** Settles with the work, or once the cluster has kept it waiting for long. */
function whileAnswering({ contact }: Cluster, work: Promise<unknown>): Promise<unknown> {
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    contact?.listeners.add(() => {
      clearTimeout(timer);
      if (contact.silentSince !== undefined) timer = setTimeout(resolve, PATIENCE_MS).unref();
    });
    work.then(resolve, resolve);
  });
}

/** A few clusters at a time, not counting those that do not answer. */
export async function diagnoseEach(oneShot: OneShot, { playbook, apiOnly }: Request) {
  const begun = new Map<string, ReturnType<OneShot["assess"]>>();
  async function beginAll(): Promise<void> {
    const clusters = (await oneShot.fleet.list()).filter(({ name }) => !begun.has(name)).values();
    const turns = Array.from({ length: AT_ONCE }, async () => {
      for (const cluster of clusters) {
        progress(`Diagnosing ${cluster.name}`);
        const work = oneShot.assess({
          target: { cluster: cluster.name, kind: "cluster" },
          playbook,
          apiOnly,
        });
        begun.set(cluster.name, work);
        await whileAnswering(cluster, work);
      }
    });
    await Promise.all(turns);
  }
  // Asking for no cluster waits for each management cluster's list of its own, and fails if one has given none.
  const [unlisted] = await Promise.all([oneShot.fleet.get("").then(() => undefined, reasonOf), beginAll()]);
  await beginAll();
  const clusters = await Promise.all([...begun].map(async ([name, work]) => ({ name, ...(await work) })));
  const verdicts = clusters.map(({ health }) => health.verdict);
  const allHealthy = !unlisted && verdicts.every((verdict) => verdict === "healthy");
  const verdict = verdicts.includes("fault") ? "fault" : allHealthy ? "healthy" : "unsure";
  return { verdict, clusters, unlisted } as const;
}

export function printEach(
  { verdict, clusters, unlisted }: Awaited<ReturnType<typeof diagnoseEach>>,
  { json, verbose }: { json?: boolean; verbose?: boolean },
): number {
  const code = EXIT_BY_VERDICT[verdict];
  if (json) {
    const each = clusters.map(({ name, health, report }) => ({ name, ...health, ...report }));
    printJson({ verdict, clusters: each, unlisted });
    return code;
  }
  for (const { name, report } of verbose ? clusters : []) {
    heading(`Cluster ${name}`);
    printReport(report, true);
    print();
  }
  printFleet(clusters);
  if (unlisted) paragraph(paint("yellow", "Workload clusters may be missing: "), unlisted);
  const unwell = gravestFirst(clusters).find(({ health }) => health.verdict !== "healthy");
  if (unwell && !verbose)
    print(
      paint(
        "dim",
        `\nFor the evidence and the plan, add --verbose, or use --cluster ${shellWord(unwell.name)}.`,
      ),
    );
  return code;
}
