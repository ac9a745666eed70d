import { digest } from "./json.ts";

interface Choice {
  /** All of them unless given. */
  most?: number;
  /** The lowest come first. */
  rank?(node: string): number;
  /** Shuffles nodes of one rank, so that successive diagnoses get round a large cluster. Without it they keep their order. */
  seed?: number;
}

/** The nodes to look at, each once. The same candidates and seed always give the same answer. */
export function pickNodes(candidates: Iterable<string>, { most, rank, seed }: Choice = {}): string[] {
  return [...new Set(candidates)]
    .map((name) => ({
      name,
      order: rank?.(name) ?? 0,
      lot: seed === undefined ? "" : digest(`${seed} ${name}`),
    }))
    .sort((a, b) => a.order - b.order || Number(a.lot > b.lot) - Number(a.lot < b.lot))
    .slice(0, most)
    .map(({ name }) => name);
}
