import type { Finding } from "../../../shared/domain/finding.ts";
import type { Plan } from "../../../shared/domain/plan.ts";
import { clusterTarget, type Target } from "../../../shared/domain/target.ts";
import { concerns } from "./explain.ts";
import type { Diagnosis } from "./root-causes.ts";

/** A diagnosis as `diagnose` and `replay` print it. */
export interface Report {
  target: Target;
  findings: Finding[];
  /** For the first finding. */
  plan: Plan | null;
}

/** What bears on a target: verdicts about it, and any fault that turned up on its peers. */
export function findingsFor(findings: readonly Finding[], target: Target): Finding[] {
  const own = findings.filter((finding) => concerns(finding, target));
  const nearby = findings.filter((finding) => finding.verdict === "fault" && !concerns(finding, target));
  return [...own, ...nearby];
}

export function reportOn({ scene, findings, rootCauses }: Diagnosis, about?: Target): Report {
  const target = about ?? scene.targets[0] ?? clusterTarget(scene.cluster);
  const relevant = findingsFor(findings, target);
  const lead =
    rootCauses.find(({ finding }) => concerns(finding, target)) ?? rootCauses.find(({ plan }) => plan);
  if (!lead) return { target, findings: relevant, plan: null };
  return {
    target,
    findings: [lead.finding, ...relevant.filter((other) => other !== lead.finding)],
    plan: lead.plan,
  };
}
