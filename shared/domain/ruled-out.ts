import type { Finding } from "./finding.ts";

/** Whether it shows that its playbook's fault is not there, on the nodes that it is about. */
export function rulesOut({ verdict, skipped, provisional }: Finding): boolean {
  return verdict !== "fault" && verdict !== "unsure" && !skipped && !provisional;
}

/** Where these findings rule nothing out, one that could not look. Its remedy says what it needs. */
export function blindSpot(findings: readonly Finding[]): Finding | undefined {
  return findings.every(({ skipped }) => skipped) ? findings.find(({ remedy }) => remedy) : undefined;
}

/** What all the findings of one playbook come to. Undefined if one is a fault, a doubt or by design. */
function resultOf(own: readonly Finding[]) {
  if (!own.every(({ verdict }) => verdict === "healthy" || verdict === "not-applicable")) return undefined;
  // The node that it skipped may be the very one in trouble.
  if (!own.every(rulesOut)) return "not-checked";
  return own.some(({ verdict }) => verdict === "healthy") ? "ruled-out" : "not-applicable";
}
export type CheckResult = NonNullable<ReturnType<typeof resultOf>>;

/** The names of the playbooks that came to this result. */
export function playbooksWith(result: CheckResult, findings: readonly Finding[]): string[] {
  const names = [...new Set(findings.map(({ playbook }) => playbook))];
  return names.filter((name) => resultOf(findings.filter(({ playbook }) => playbook === name)) === result);
}
