import type { Selection } from "../../../shared/clients/kube.ts";
import { valueAt } from "./patches.ts";

const TERM = /^(!?)([\w./-]+)\s*(?:(==?|!=|in|notin)\s*\(?([^)]*)\)?)?$/;

function satisfies(selector: string | undefined, lookUp: (key: string) => string | undefined): boolean {
  const terms = (selector ?? "").split(/,(?![^(]*\))/).filter(Boolean);
  return terms.every((term) => {
    const [, negated, key = "", operator, values = ""] = TERM.exec(term.trim()) ?? [];
    const value = lookUp(key);
    if (!operator) return (value !== undefined) !== Boolean(negated);
    const listed = values.split(",").some((candidate) => candidate.trim() === value);
    return listed !== (operator === "!=" || operator === "notin");
  });
}

export function isSelected(
  object: { metadata: { namespace?: string; labels?: Record<string, string> } },
  { namespace, labelSelector, fieldSelector }: Selection,
): boolean {
  return (
    (namespace === undefined || namespace === object.metadata.namespace) &&
    satisfies(labelSelector, (key) => object.metadata.labels?.[key]) &&
    satisfies(fieldSelector, (path) => String(valueAt(object, path) ?? ""))
  );
}
