import { type Node, nodeRef } from "../../../shared/domain/facts/nodes.ts";
import type { DiagnosisInput } from "../../../shared/domain/playbook.ts";
import type { Subject } from "../../../shared/domain/target.ts";

/** The Node, when a cause sits on one; else the cluster. */
export function subjectFor(
  { cluster }: DiagnosisInput,
  known: readonly Node[],
  [name, ...others]: readonly string[],
): Subject {
  const node = known.find(({ metadata }) => metadata.name === name);
  return node && others.length === 0 ? nodeRef(node) : { kind: "Cluster", name: cluster };
}
