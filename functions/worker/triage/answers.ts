import type { Finding } from "../../../shared/domain/finding.ts";
import type { Alert, StoredIncident } from "../../../shared/domain/incident.ts";
import type { DiagnosisInput, Playbook } from "../../../shared/domain/playbook.ts";
import { rulesOut } from "../../../shared/domain/ruled-out.ts";
import { isAlert, isMinor } from "../../../shared/domain/signal.ts";
import { concerns, overlap } from "../diagnosis/explain.ts";

// Which findings are an answer to an alert, and which only turned up beside it.

type Hint = DiagnosisInput["signals"][number];

function checksOf(playbooks: readonly Playbook[]) {
  return playbooks
    .filter(({ examines = ["cluster"] }) => examines.includes("cluster"))
    .map(({ name, causes = [], looksAt, itemIn }) => {
      return { name, alerts: new Set(causes.flatMap(({ alerts }) => alerts)), looksAt, itemIn };
    })
    .filter(({ alerts, looksAt }) => alerts.size > 0 || looksAt);
}

/** Every alert of a storm is compared with these. */
const checks = new WeakMap<readonly Playbook[], ReturnType<typeof checksOf>>();

/** Undefined for a signal of another kind. */
export function alertOf(playbooks: readonly Playbook[], signal: Hint): Alert | undefined {
  if (!isAlert(signal)) return undefined;
  if (!checks.has(playbooks)) checks.set(playbooks, checksOf(playbooks));
  const checkers =
    checks.get(playbooks)?.filter((one) => one.alerts.has(signal.name) || one.looksAt?.(signal)) ?? [];
  const item = checkers.map((one) => one.itemIn?.(signal)).find(Boolean);
  return { name: signal.name, checkedBy: checkers.map(({ name }) => name), ...(item && { item }) };
}

/** Alerts that nothing checks can share an incident. Each of the others gets an answer of its own. */
export function sameQuestion(a: Alert | undefined, b: Alert | undefined): boolean {
  const key = (alert?: Alert) =>
    alert?.checkedBy.length ? [alert.name, alert.item, ...alert.checkedBy].join() : "";
  return key(a) === key(b);
}

/** Whether this finding is a verdict on the alert's own condition. */
function isAbout(
  playbooks: readonly Playbook[],
  finding: Finding,
  { name, checkedBy, item }: Alert,
): boolean {
  const playbook = playbooks.find((one) => one.name === finding.playbook);
  if (!playbook || !checkedBy.includes(playbook.name)) return false;
  if (item && finding.item && item !== finding.item) return false;
  const ids = finding.lookedFor ?? (finding.cause && [finding.cause]);
  const listing = playbook.causes?.filter(({ alerts }) => alerts.includes(name)) ?? [];
  return !ids || listing.length === 0 || listing.some(({ id }) => ids.includes(id));
}

/** Whether the alert may follow from this cause. `findings` are those of the same diagnosis. */
export function accountsFor(
  playbooks: readonly Playbook[],
  cause: Finding,
  findings: readonly Finding[],
  alert: Alert | undefined,
): boolean {
  if (!alert) return true;
  if (playbooks.find(({ name }) => name === cause.playbook)?.raises?.includes(alert.name)) return true;
  // Nothing is known of such an alert, so any fault may be behind it, except one reading among many.
  if (alert.checkedBy.length === 0) return !cause.lookedFor;
  const follows = (one: Finding) => one.explainedBy === cause.playbook && overlap(one, cause);
  return [cause, ...findings.filter(follows)].some((one) => isAbout(playbooks, one, alert));
}

/** The verdicts on the incident's alert, and whether they rule it out on each node that it was sent for. */
export function answerTo(
  playbooks: readonly Playbook[],
  { alert, target }: StoredIncident,
  { scene, findings }: { scene: DiagnosisInput; findings: readonly Finding[] },
): { own: Finding[]; ruledOut: boolean } {
  if (!alert) return { own: [], ruledOut: true };
  const own = findings.filter((one) => concerns(one, target) && isAbout(playbooks, one, alert));
  const looked = own.filter(rulesOut);
  const sentFor = scene.signals
    .filter((signal) => signal.name === alert.name && alertOf(playbooks, signal)?.item === alert.item)
    .flatMap(({ node }) => node ?? []);
  const covered = (node: string) => looked.some(({ about }) => about?.includes(node) ?? true);
  const ruledOut =
    looked.length > 0 &&
    (target.kind !== "cluster" || sentFor.every(covered)) &&
    !own.some(({ verdict, remedy }) => remedy || verdict === "fault");
  return { own, ruledOut };
}

/** Whether the finding is just what `warning` or `info` alerts said. A graver fault behind them is news. */
export function explainsMinorAlert(
  playbooks: readonly Playbook[],
  finding: Finding,
  { signals }: DiagnosisInput,
): boolean {
  const answered = signals.filter((signal) => {
    const alert = alertOf(playbooks, signal);
    return alert && isAbout(playbooks, finding, alert);
  });
  return answered.length > 0 && answered.every(isMinor);
}
