import type { Finding } from "../../../shared/domain/finding.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import type { Target } from "../../../shared/domain/target.ts";

interface Found {
  finding: Finding;
  playbook: Playbook;
}

export function canExplain(cause: Playbook, effect: Playbook): boolean {
  const { explains = [] } = cause;
  return cause !== effect && (explains.includes(effect.name) || explains.includes(effect.layer));
}

/** Whether `cause` must be dealt with, or waited for, before `effect` means anything. */
export function accountsFor(cause: Found, effect: Found): boolean {
  const { verdict, lookAgainInMs, about } = cause.finding;
  const stillMoving = verdict === "unsure" && lookAgainInMs !== undefined;
  if (verdict !== "fault" && verdict !== "expected" && !stillMoving) return false;
  if (effect.finding.verdict !== "fault" && effect.finding.verdict !== "unsure") return false;
  // One node's trouble must not hide a fault of the whole cluster.
  const covers = !about || (effect.finding.about?.every((name) => about.includes(name)) ?? false);
  return covers && canExplain(cause.playbook, effect.playbook);
}

export function overlap({ about: a }: Finding, { about: b }: Finding): boolean {
  return !a || !b || a.some((name) => b.includes(name));
}

export function concerns({ about }: Finding, { kind, name, machine }: Target): boolean {
  if (!about || kind === "cluster") return true;
  const names = machine ? [name, machine.name, `${machine.namespace}/${machine.name}`] : [name];
  return names.some((known) => about.includes(known));
}

/** Whether it shows that its playbook's fault is not there. */
export function rulesOut({ verdict, skipped, provisional }: Finding): boolean {
  return verdict !== "fault" && verdict !== "unsure" && !skipped && !provisional;
}
