import type { Fact } from "../../../shared/domain/evidence.ts";
import { messageOf } from "../../../shared/domain/failure.ts";
import { Finding, type NoFault, skipped, unsure, type Verdict } from "../../../shared/domain/finding.ts";
import { type Inquiry, type Known, orElse } from "../../../shared/domain/inquiry.ts";
import {
  type Context,
  type DiagnosisInput,
  LAYERS,
  type Playbook,
  unsureFor,
} from "../../../shared/domain/playbook.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { canExplain, causeOf, comesFirst, type Found, isAlarm, nodesExplained } from "./explain.ts";
import { markAlike } from "./victims.ts";

/** Each playbook's settings, as the config gives them. */
export type Settings = Record<string, unknown>;

export function contextFor(playbook: Playbook, scene: DiagnosisInput, settings: Settings): Context<unknown> {
  return { ...scene, settings: playbook.settings.parse(settings[playbook.name] ?? {}) };
}

/** A fault's `detail` is stored as JSON, and must fit the playbook's schema when it is read back. */
function mistakeIn(
  { name, detail: schema }: Playbook,
  { verdict, detail, about }: Verdict<unknown>,
): NoFault | undefined {
  if (verdict !== "fault") return undefined;
  const { error } = schema.safeParse(detail === undefined ? detail : JSON.parse(JSON.stringify(detail)));
  if (!error) return undefined;
  const problems = error.issues.map(
    ({ path, message }) => `${["detail", ...path].join(".")} (${message.replace(/^Invalid input: /, "")})`,
  );
  const summary = `The playbook ${name} has a mistake: its fault does not fit its own schema at ${listOf(problems)}`;
  const remedy =
    "Make the detail that diagnose() gives and the detail schema agree. A detail is stored as JSON.";
  return { ...unsure(summary, remedy, { about }), mistake: true };
}

/** A finding, beside the verdict as its playbook gave it. */
type Said = Found & { verdict: Verdict<unknown> };

/** If the playbook breaks or makes a mistake, the doubt is added to what it had `established`. */
function* findingsOf(
  playbook: Playbook,
  inquire: () => ReturnType<Playbook["diagnose"]>,
  established: Said[] = [],
): Inquiry<Said[]> {
  const named = (verdict: Verdict<unknown>): Said => {
    const docs = playbook.causes?.find(({ id }) => id === verdict.cause)?.docs;
    const finding = Finding.parse({ ...verdict, playbook: playbook.name, ...(docs && { docs }) });
    return { playbook, verdict, finding };
  };
  try {
    const verdicts = [yield* orElse(inquire(), unsureFor)].flat();
    const mistakes = verdicts.map((verdict) => mistakeIn(playbook, verdict));
    if (established.length > 0 && mistakes.some(Boolean))
      return [...established, ...mistakes.flatMap((mistake) => (mistake ? named(mistake) : []))];
    return verdicts.map((verdict, index) => named(mistakes[index] ?? verdict));
  } catch (error) {
    const remedy = `This is a bug in the playbook. Export the incident and report it.`;
    return [
      ...established,
      named(unsure(`The ${playbook.name} playbook broke: ${messageOf(error)}`, remedy)),
    ];
  }
}

/** A look that fails leaves what was known. */
function* lookCloser(playbook: Playbook, found: Said[], context: () => Context<unknown>): Inquiry<Said[]> {
  const isOpen = (one: Said) => isAlarm(one.finding) && !causeOf(one, found);
  const open = found.filter((one) => one.playbook === playbook && isOpen(one));
  const { lookCloser: look } = playbook;
  if (!look || open.length === 0) return found;
  const verdicts = open.map(({ verdict }) => verdict);
  const troubled = found.flatMap(({ finding }) => (isAlarm(finding) && finding.about) || []);
  const closer = yield* findingsOf(
    playbook,
    () => orElse(look(verdicts, context(), nodesExplained(playbook, found), troubled), () => verdicts),
    open,
  );
  return found.flatMap((one) => (one === open[0] ? closer : open.includes(one) ? [] : one));
}

class Run {
  readonly playbook: Playbook;
  readonly #inquiry: Inquiry<Said[]>;
  #state: IteratorResult<readonly Fact[], Said[]>;

  constructor(playbook: Playbook, inquiry: Inquiry<Said[]>) {
    this.playbook = playbook;
    this.#inquiry = inquiry;
    this.#state = inquiry.next();
  }

  get findings(): Said[] | undefined {
    return this.#state.done ? this.#state.value : undefined;
  }

  get wanted(): readonly Fact[] {
    return this.#state.done ? [] : this.#state.value;
  }

  advance(known: Known): void {
    while (this.wanted.some(known)) this.#state = this.#inquiry.next(known);
  }
}

/** A settled, cluster-wide cause makes costly probes for what it explains pointless. */
export const isSettled = ({ verdict, about }: Finding): boolean =>
  !about && (verdict === "fault" || verdict === "expected");

function overtakenBy(run: Run, runs: Run[]): Playbook | undefined {
  const settled = ({ finding }: Said) => isSettled(finding);
  return runs.find((other) => canExplain(other.playbook, run.playbook) && other.findings?.some(settled))
    ?.playbook;
}

/** Nothing is begun ahead for a playbook whose fault another may explain, since it may then never be needed. */
function wantedBy(run: Run, runs: Run[], isCheap: (fact: Fact) => boolean): readonly Fact[] {
  if (overtakenBy(run, runs)) return run.wanted.filter(isCheap);
  const mayBeExplained = runs.some(
    ({ playbook, findings }) =>
      canExplain(playbook, run.playbook) && findings?.some(({ finding }) => comesFirst(finding)),
  );
  return mayBeExplained ? run.wanted.map((fact) => ({ ...fact, meanwhile: undefined })) : run.wanted;
}

/**
 * Runs the playbooks side by side. Each gets as far as the evidence allows, so the findings depend on
 * which facts were gathered and not on their order: that is what lets a recorded diagnosis replay exactly.
 */
export function* examine(
  playbooks: readonly Playbook[],
  scene: DiagnosisInput,
  settings: Settings,
  isCheap: (fact: Fact) => boolean,
  { closer } = { closer: true },
): Inquiry<Finding[]> {
  const contextOf = (playbook: Playbook) => contextFor(playbook, scene, settings);
  const runs = playbooks
    .toSorted((a, b) => LAYERS.indexOf(a.layer) - LAYERS.indexOf(b.layer))
    .map(
      (playbook) =>
        new Run(
          playbook,
          findingsOf(playbook, () => playbook.diagnose(contextOf(playbook))),
        ),
    );

  let wanted: Fact[] = [];
  do {
    const known = yield wanted;
    for (const run of runs) run.advance(known);
    wanted = runs.flatMap((run) => wantedBy(run, runs, isCheap));
  } while (wanted.length > 0);

  let found = runs.flatMap((run): Said[] => {
    const first = overtakenBy(run, runs)?.name;
    const unfinished = { ...skipped(`Not checked: ${first} comes first`), explainedBy: first };
    const { playbook } = run;
    return (
      run.findings ?? [{ playbook, verdict: unfinished, finding: { playbook: playbook.name, ...unfinished } }]
    );
  });
  for (const { playbook } of closer ? runs : [])
    found = yield* lookCloser(playbook, found, () => contextOf(playbook));
  const findings = found.map((effect) => {
    const cause = causeOf(effect, found);
    // Without `about` it would count for the whole cluster, and so for the playbook's other objects.
    const about = effect.playbook.target && scene.targets.map(({ name }) => name);
    return { ...effect.finding, ...(about && { about }), ...(cause && { explainedBy: cause.playbook.name }) };
  });
  return yield* markAlike(findings);
}
