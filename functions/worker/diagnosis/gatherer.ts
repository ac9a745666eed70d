import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { compiledWhenHot } from "../../../shared/domain/compiled.ts";
import {
  type Absent,
  absent,
  type Evidence,
  type Fact,
  type FailedEvidence,
  failed,
  type RecordedFact,
} from "../../../shared/domain/evidence.ts";
import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import type { Inquiry, Known } from "../../../shared/domain/inquiry.ts";
import { clip } from "../../../shared/domain/text.ts";
import { COSTS, type Cost, type Probe, type ProbeContext } from "../probe.ts";

export interface GatherOptions {
  probes: readonly Probe[];
  context: Omit<ProbeContext, "read">;
  /** Runs an experiment while no other runs in the cluster. */
  alone?<T>(experiment: () => Promise<T>): Promise<T>;
  /** Fails every probe that would reach into a node. */
  apiOnly?: boolean;
  onRound?(facts: readonly Fact[]): void;
  onProbe?(fact: Fact, evidence: Evidence<unknown>, tookMs: number): void;
  signal?: AbortSignal;
}

interface Probed {
  evidence: Evidence<unknown>;
  tookMs: number;
}

const NOT_PROBED = failed("No node was probed, because of --api-only", "Run it again without --api-only.");

function failureOf(fact: Fact, error: unknown): FailedEvidence {
  if (error instanceof Failure) {
    return {
      ...failed(error.message, error.remedy),
      ...(error.kind === "unavailable" && { transient: true }),
    };
  }
  const reason = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
  return failed(`Could not read ${fact.label}: ${clip(reason, 400)}`, "Export the incident and report it.");
}

/** One round of evidence about one cluster. Each fact is gathered once, so a fresh look needs a new gatherer. */
export class Gatherer {
  readonly #options: GatherOptions;
  readonly #running = new Map<string, Promise<Evidence<unknown>>>();
  /** What is begun ahead of its turn counts as gathered only once that turn comes, so the record is the same. */
  readonly #begun = new Map<string, Promise<Probed>>();
  readonly #done = new Map<string, { fact: Fact; evidence: Evidence<unknown>; at: number }>();

  constructor(options: GatherOptions) {
    this.#options = options;
  }

  /** Gathers what the inquiry waits for, the cheapest kind first, until it ends. */
  async answer<T>(inquiry: Inquiry<T>): Promise<T> {
    for (let state = inquiry.next(); ; state = inquiry.next(this.#known)) {
      if (state.done) return state.value;
      this.#options.signal?.throwIfAborted();
      const wanted = state.value;
      if (wanted.some(this.#known)) continue;
      const cheapest = COSTS.find((cost) => wanted.some((fact) => this.costOf(fact) === cost));
      const round = wanted.filter((fact) => this.costOf(fact) === cheapest);
      const probing = round.length > 0 && (cheapest === "api" || !this.#options.apiOnly);
      if (probing) this.#options.onRound?.([...new Map(round.map((fact) => [fact.key, fact])).values()]);
      const early =
        cheapest === "api" ? [] : wanted.filter((fact) => this.#probeFor(fact)?.early && !fact.after);
      const begun = early.map((fact) => this.#begin(fact).then(() => fact));
      // The first of these to end may let the next round start, and the rest can go on beside that.
      const due =
        early.length > 0 && round.every((fact) => early.includes(fact)) ? [await Promise.race(begun)] : round;
      await Promise.all(due.map((fact) => this.#gather(fact)));
    }
  }

  costOf(fact: Fact): Cost {
    return this.#probeFor(fact)?.cost ?? "api";
  }

  #probeFor(fact: Fact): Probe | undefined {
    return this.#options.probes.find(({ kind }) => kind === fact.kind);
  }

  record(): RecordedFact[] {
    return [...this.#done.values()].map(({ fact: { key, kind, label }, evidence }) => ({
      key,
      kind,
      label,
      evidence,
    }));
  }

  // What is kept under a key was parsed with the schema of a fact with that key.
  readonly #known: Known = <T>(fact: Fact<T>) =>
    this.#done.get(fact.key)?.evidence as Evidence<T> | undefined;

  readonly #read = async <T>(fact: Fact<T>): Promise<T | Absent> => {
    await this.#gather(fact);
    const evidence = this.#known(fact);
    if (evidence?.state !== "failed") return evidence?.state === "present" ? evidence.value : absent;
    throw new Failure(evidence.transient ? "unavailable" : "refused", evidence.reason, evidence.remedy);
  };

  #gather(fact: Fact): Promise<Evidence<unknown>> {
    const running = this.#running.get(fact.key) ?? this.#measure(fact);
    this.#running.set(fact.key, running);
    return running;
  }

  async #measure(fact: Fact): Promise<Evidence<unknown>> {
    if (fact.after) {
      const since = performance.now() - (this.#done.get(fact.after.key)?.at ?? performance.now());
      await sleep(Math.max(0, fact.after.delayMs - since), undefined, { signal: this.#options.signal });
    }
    // Whatever goes wrong there goes wrong again in its turn, and is reported then.
    if (fact.meanwhile) this.#runAhead(fact.meanwhile()).catch(() => {});
    const { evidence, tookMs } = await this.#begin(fact);
    this.#done.set(fact.key, { fact, evidence, at: performance.now() });
    this.#options.onProbe?.(fact, evidence, tookMs);
    return evidence;
  }

  async #runAhead(inquiry: Inquiry<unknown>): Promise<void> {
    const seen = new Map<string, Evidence<unknown>>();
    const known: Known = <T>(fact: Fact<T>) => seen.get(fact.key) as Evidence<T> | undefined;
    for (let state = inquiry.next(); !state.done; state = inquiry.next(known)) {
      this.#options.signal?.throwIfAborted();
      await Promise.all(
        state.value.map(async (fact) => seen.set(fact.key, (await this.#begin(fact)).evidence)),
      );
    }
  }

  #begin(fact: Fact): Promise<Probed> {
    const startedAt = performance.now();
    const begun =
      this.#begun.get(fact.key) ??
      this.#probe(fact)
        .catch((error: unknown) => failureOf(fact, error))
        .then((evidence) => ({ evidence, tookMs: performance.now() - startedAt }));
    this.#begun.set(fact.key, begun);
    return begun;
  }

  async #probe(fact: Fact): Promise<Evidence<unknown>> {
    const { context, apiOnly, alone } = this.#options;
    const probe = this.#probeFor(fact);
    if (!probe) return failed(`Nothing here can read ${fact.label}`, `Register a probe for "${fact.kind}".`);
    if (apiOnly && probe.cost !== "api") return NOT_PROBED;

    const gather = () => probe.gather(fact.args, { ...context, read: this.#read });
    const value = await (probe.cost === "experiment" && alone ? alone(gather) : gather());
    return value === absent
      ? { state: "absent" }
      : { state: "present", value: compiledWhenHot(fact.value).parse(value) };
  }
}
