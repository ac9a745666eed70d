import { isWindows, looksUnwell, type Node } from "../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, orElse } from "../../../shared/domain/inquiry.ts";
import { pickNodes } from "../../../shared/domain/pick-nodes.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import { isSettled } from "./examine.ts";
import { canExplain } from "./explain.ts";
import type { Diagnosis } from "./root-causes.ts";

/** How many nodes one diagnosis starts from, whatever the size of the cluster or the storm. */
export const SAMPLE_SIZE = 3;

export interface Leads {
  /** Looked at for certain. */
  targets: readonly string[];
  /** Named by signals. */
  hinted: readonly string[];
  /** Have an incident already, so they must not crowd out the others. */
  known: readonly string[];
}

/** `seed` turns the choice among equals, so that successive diagnoses get round a large cluster. */
export function sampleNodes(nodes: readonly Node[], leads: Leads, seed: number): string[] {
  const [hinted, known] = [new Set(leads.hinted), new Set(leads.known)];
  const byName = new Map(nodes.map((node) => [node.metadata.name, node]));
  const well = new Set(nodes.filter((node) => !looksUnwell(node)).map(({ metadata }) => metadata.name));
  const rank = (name: string) => {
    const node = byName.get(name);
    if (leads.targets.includes(name)) return -1;
    if (node && isWindows(node)) return 6;
    if (known.has(name)) return well.has(name) ? 3 : 5;
    if (!well.has(name)) return hinted.has(name) ? 0 : 1;
    return hinted.has(name) ? 2 : 4;
  };
  const ranked = pickNodes(byName.keys(), { rank, seed });
  // A fault shows only against a node that works.
  const peer =
    ranked.find((name) => well.has(name) && !known.has(name)) ?? ranked.find((name) => well.has(name));
  return [...new Set([...ranked.slice(0, SAMPLE_SIZE), ...(peer ? [peer] : [])])].sort();
}

/** Nodes beyond the sample with a symptom that one of the playbooks which ran might account for. */
export function* suspectsBeyond(
  { scene, findings }: Diagnosis,
  playbooks: readonly Playbook[],
): Inquiry<string[]> {
  const wanted = playbooks.filter((scout) => {
    const causes = playbooks.filter((one) => canExplain(one, scout)).map(({ name }) => name);
    const related = findings.filter(({ playbook }) => playbook === scout.name || causes.includes(playbook));
    const applies = related.some(({ verdict, skipped }) => verdict !== "not-applicable" || skipped);
    return applies && !related.some((one) => one.playbook !== scout.name && isSettled(one));
  });
  const named = yield* all(
    wanted.flatMap((one) => (one.suspects ? [orElse(one.suspects(scene), () => [])] : [])),
  );
  return [...new Set(named.flat())].filter((name) => !scene.nodes.includes(name));
}
