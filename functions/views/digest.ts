import type { Finding } from "../../shared/domain/finding.ts";
import { listOf } from "../../shared/domain/text.ts";

/** What some playbooks could not find out, for one reason. */
export interface Gap {
  reason: string;
  remedy: string | undefined;
  playbooks: string[];
  /** The first finding with this reason, for its evidence and instructions. */
  finding: Finding;
}

/** All that one playbook answered, where none of it is trouble. */
export interface Cleared {
  playbook: string;
  summaries: string[];
}

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

const unique = <T>(items: readonly T[]) => [...new Set(items)];

/** Like answers about several nodes become one sentence. */
function summariesOf(findings: readonly Finding[]): string[] {
  const pattern = ({ summary, about }: Finding) =>
    about?.length === 1 && about[0] ? summary.replaceAll(about[0], "").replace(/\d+/g, "") : summary;
  return groupBy(findings, pattern).map(([first, ...rest]) => {
    const others = unique(
      rest.filter(({ summary }) => summary !== first.summary).flatMap(({ about }) => about ?? []),
    );
    return others.length > 0 ? `${first.summary} (likewise ${listOf(others)})` : first.summary;
  });
}

/** A diagnosis, sorted as a person reads it. The CLI and the console show these same groups. */
export function digestFindings(findings: readonly Finding[]) {
  const standing = findings.filter(({ explainedBy }) => !explainedBy);
  const withVerdict = (verdict: Finding["verdict"]) =>
    standing.filter((finding) => finding.verdict === verdict);
  const unknown = withVerdict("unsure").filter(({ cause }) => !cause);

  // A playbook that is content with one node and not with another has ruled nothing out.
  const quiet = groupBy(findings, ({ playbook }) => playbook).filter((group) =>
    group.every(({ verdict }) => verdict === "healthy" || verdict === "not-applicable"),
  );
  const standingOf = (group: Finding[]) => {
    // The node that it skipped may be the very one in trouble.
    if (group.some(({ skipped }) => skipped)) return "skipped";
    return group.some(({ verdict }) => verdict === "healthy") ? "healthy" : "not-applicable";
  };
  const cleared = (kind: ReturnType<typeof standingOf>): Cleared[] =>
    quiet
      .filter((group) => standingOf(group) === kind)
      .map((group) => ({ playbook: group[0].playbook, summaries: summariesOf(group) }));

  return {
    /** Faults, and then the likely causes that no probe could confirm. */
    causes: [...withVerdict("fault"), ...withVerdict("unsure").filter(({ cause }) => cause)],
    consequences: findings.filter(({ explainedBy }) => explainedBy),
    gaps: groupBy(unknown, ({ summary }) => summary).map(
      (group): Gap => ({
        reason: group[0].summary,
        remedy: group[0].remedy,
        playbooks: unique(group.map(({ playbook }) => playbook)),
        finding: group[0],
      }),
    ),
    byDesign: summariesOf(withVerdict("expected")),
    warnings: unique(findings.flatMap(({ warnings }) => warnings ?? [])),
    ruledOut: cleared("healthy"),
    notApplicable: cleared("not-applicable"),
    skipped: cleared("skipped"),
  };
}
export type Digest = ReturnType<typeof digestFindings>;

type Path = NonNullable<Finding["paths"]>[number];

export interface Grid {
  /** The kinds of traffic that fared this way. */
  kinds: string[];
  senders: string[];
  receivers: string[];
  /** Undefined where it was not tried. */
  works(from: string, to: string): boolean | undefined;
}

const outcomes = (tries: readonly Path[]) =>
  unique(tries.map(({ from, to, works }) => `${from} ${to} ${works}`))
    .sort()
    .join();

/** Kinds of traffic that fared alike share a grid. Of several tries between two nodes, a failure is shown. */
export function reachabilityGrids(paths: readonly Path[] = []): Grid[] {
  return groupBy(
    groupBy(paths, ({ path }) => path),
    outcomes,
  ).map((alike) => {
    const [tries] = alike;
    return {
      kinds: alike.map(([{ path }]) => path),
      senders: unique(tries.map(({ from }) => from)).sort(),
      receivers: unique(tries.map(({ to }) => to)).sort(),
      works(from, to) {
        const tried = tries.filter((one) => one.from === from && one.to === to);
        return tried.length > 0 ? tried.every(({ works }) => works) : undefined;
      },
    };
  });
}
