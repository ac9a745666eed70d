import { looksUnwell, type Node } from "../../../shared/domain/facts/nodes.ts";
import { digest } from "../../../shared/domain/json.ts";

/** How many nodes one diagnosis looks at, whatever the size of the cluster or the storm. */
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
  const rank = (node: Node) => {
    const { name } = node.metadata;
    if (node.status.nodeInfo.operatingSystem === "windows") return 6;
    if (known.has(name)) return looksUnwell(node) ? 5 : 3;
    if (looksUnwell(node)) return hinted.has(name) ? 0 : 1;
    return hinted.has(name) ? 2 : 4;
  };
  const ranked = nodes
    .map((node) => {
      const { name } = node.metadata;
      const order = leads.targets.includes(name) ? -1 : rank(node);
      return { name, order, well: !looksUnwell(node), lot: digest(`${seed} ${name}`) };
    })
    .sort((a, b) => a.order - b.order || (a.lot < b.lot ? -1 : 1));

  const sample = ranked.slice(0, SAMPLE_SIZE);
  // A fault shows only against a node that works.
  const peer = sample.some(({ well }) => well) ? undefined : ranked.find(({ well }) => well);
  return [...sample, ...(peer ? [peer] : [])].map(({ name }) => name).sort();
}
