import { nearest } from "../../../shared/config/explain.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import { listOf, sentence, shellWord } from "../../../shared/domain/text.ts";
import { type DiagnoseRequest, openOneShot } from "../../hosts/one-shot.ts";
import { exitCodeFor, UsageError } from "../../terminal/exit.ts";
import { exitCodeAfter, interrupted } from "../../terminal/interrupt.ts";
import { note, paint, paragraph, print, printJson, progress } from "../../terminal/output.ts";
import { printReport } from "../../terminal/views/report.ts";
import type { Report } from "../../worker/diagnosis/report.ts";
import { diagnoseEach, printEach } from "./diagnose-fleet.ts";
import { diagnosePod } from "./diagnose-pod.ts";
import { type ConfigOptions, readConfig } from "./settings.ts";
import { type TargetFlags, targetFrom } from "./target-flags.ts";

interface DiagnoseOptions extends ConfigOptions, TargetFlags, Pick<DiagnoseRequest, "playbook" | "apiOnly"> {
  pod?: string;
  allClusters?: boolean;
  verbose?: boolean;
  json?: boolean;
}

const onProgress = (labels: readonly string[]) => progress(`Reading ${listOf(labels, 2)}`);

function checkPlaybook(name: string | undefined, playbooks: readonly Playbook[]): void {
  const known = playbooks.map((playbook) => playbook.name);
  if (name === undefined || known.includes(name)) return;
  const owner = playbooks.find(({ causes }) => causes?.some(({ id }) => id === name));
  if (owner) throw new UsageError(`${name} is a cause. The playbook that finds it is ${owner.name}.`);
  throw new UsageError(`There is no playbook ${name}. Did you mean ${nearest(name, known)}?`);
}

/** One playbook's silence says little, so this says what it saw, and what was left out. */
function printScope({ findings: [first] }: Report, playbook: string): void {
  if (first?.verdict === "fault") return;
  if (first?.verdict === "not-applicable") paragraph("", sentence(first.summary));
  const scope = first
    ? `Only ${playbook} was run. Without --playbook, every other fault is looked for too.`
    : `${playbook} did not run. It is switched off, or needs another target, such as --machine or --host.`;
  paragraph("", paint("dim", scope));
}

function printHowToRepair({ plan, findings: [first], target }: Report, options: DiagnoseOptions): void {
  if (!plan || !first || target.address) return;
  const flags = (["node", "machine", "cluster"] as const).flatMap((flag) => {
    const value = options[flag];
    return value === undefined ? [] : [`--${flag}`, shellWord(value)];
  });
  print();
  paragraph("", "Nothing was changed. To have it repaired and proved, with `kubemend serve` running:");
  print(`  kubemend run ${[first.playbook, ...flags].join(" ")}`);
}

export async function diagnose(options: DiagnoseOptions): Promise<number> {
  if (options.pod !== undefined) return diagnosePod(options.pod, options);
  const { host, cluster, apiOnly, playbook } = options;
  if (host === "") throw new UsageError("--host needs an address.");
  const target = host === undefined ? targetFrom(options) : { host, cluster };
  const oneShot = await openOneShot(await readConfig(options));
  try {
    checkPlaybook(playbook, oneShot.playbooks);
    const outcome = await Promise.race([
      interrupted(),
      options.allClusters
        ? diagnoseEach(oneShot, options)
        : oneShot.diagnose({ ...options, target, onProgress }),
    ]).finally(() => progress(""));
    if (typeof outcome === "string") {
      note("Interrupted. Removing the probe pods first.");
      return exitCodeAfter(outcome);
    }
    if ("clusters" in outcome) return printEach(outcome, options);
    if (options.json) printJson(outcome);
    else {
      printReport(outcome, options.verbose);
      if (playbook) printScope(outcome, playbook);
      if (apiOnly)
        print(
          paint("dim", "\nOnly the API was read. Without --api-only, nodes and traffic are checked too."),
        );
      printHowToRepair(outcome, options);
    }
    return exitCodeFor(outcome.findings);
  } finally {
    await oneShot.close();
  }
}
