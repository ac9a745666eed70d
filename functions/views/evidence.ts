import type { Finding } from "../../shared/domain/finding.ts";
import { groupBy, unique } from "./group-by.ts";

type Path = NonNullable<Finding["paths"]>[number];

/** Which nodes reach which. */
export interface Grid {
  /** The kinds of traffic that fared this way. */
  kinds: string;
  receivers: string[];
  /** A result for each receiver, undefined where it was not tried. */
  rows: { from: string; works: (boolean | undefined)[] }[];
}

const outcomes = (tries: readonly Path[]) =>
  unique(tries.map(({ from, to, works }) => `${from} ${to} ${works}`))
    .sort()
    .join();

/** Kinds of traffic that fared alike share a grid. Of several tries between two nodes, a failure is shown. */
function gridsOf(paths: readonly Path[]): Grid[] {
  const byKind = groupBy(paths, ({ path }) => path);
  return groupBy(byKind, outcomes).map((alike) => {
    const [tries] = alike;
    const ends = (end: "from" | "to") => unique(tries.map((one) => one[end])).sort();
    const receivers = ends("to");
    const works = (from: string, to: string) => {
      const tried = tries.filter((one) => one.from === from && one.to === to);
      return tried.length > 0 ? tried.every(({ works }) => works) : undefined;
    };
    return {
      kinds: alike.map(([{ path }]) => path).join("; "),
      receivers,
      rows: ends("from").map((from) => ({ from, works: receivers.map((to) => works(from, to)) })),
    };
  });
}

export function evidenceView({
  evidence,
  table,
  paths,
  trace,
}: Pick<Finding, "evidence" | "table" | "paths" | "trace">) {
  return { lines: evidence ?? [], trace, table, grids: gridsOf(paths ?? []) };
}
export type EvidenceView = ReturnType<typeof evidenceView>;
