import type { Evidence, Fact } from "../../../shared/domain/evidence.ts";
import type { Finding } from "../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import type { Plan } from "../../../shared/domain/plan.ts";
import type { DiagnosisInput, Playbook } from "../../../shared/domain/playbook.ts";
import type { Proof } from "../../../shared/domain/proof.ts";
import { clusterTarget } from "../../../shared/domain/target.ts";
import { contextFor, examine } from "./examine.ts";
import { answerOffline } from "./offline.ts";
import { proofOf } from "./proof.ts";
import { conclude } from "./root-causes.ts";

interface Reply {
  reply(args: unknown, fact: Fact): Evidence<unknown> | undefined;
}

/** One fact, or every fact of a kind, and its evidence. A function that gives `undefined` passes the question on. */
export type Answer = readonly [{ kind: string; key?: string }, Evidence<unknown> | Reply["reply"]];

export type Setting = Partial<DiagnosisInput> & {
  /** As under `policy.playbooks.<name>`. For several playbooks, by name. */
  settings?: Record<string, unknown>;
};

export interface Trial {
  /** The most pressing finding. */
  finding: Finding | undefined;
  findings: Finding[];
  plan: Plan | null;
  /** The facts that were read, in order. */
  asked: Fact[];
}

/** Runs any inquiry over given evidence. Later answers win, and a fact with none is a failed probe. */
export function tryInquiry<T>(inquiry: Inquiry<T>, answers: readonly Answer[]): { result: T; asked: Fact[] } {
  return answerOffline(inquiry, (fact) => {
    for (const [{ kind, key }, answer] of answers.toReversed()) {
      // A second reading is the same as the first, unless it has an answer of its own.
      if (kind !== fact.kind || (key !== undefined && key !== fact.key && key !== fact.after?.key)) continue;
      const evidence = typeof answer === "function" ? answer(fact.args, fact) : answer;
      if (evidence) return evidence;
    }
    return undefined;
  });
}

function sceneOf({ settings: _settings, cluster = "test", ...given }: Setting): DiagnosisInput {
  const [nodes, now] = [["n1", "n2", "n3"], Date.UTC(2026, 0, 1, 12)];
  return {
    cluster,
    targets: [clusterTarget(cluster)],
    nodes,
    now,
    thorough: true,
    signals: [],
    requested: [],
    ...given,
  };
}

/** Diagnoses and plans as the engine does, over given evidence. It needs no cluster and changes nothing. */
export function tryPlaybook(
  playbook: Playbook | Playbook[],
  answers: readonly Answer[],
  setting: Setting = {},
): Trial {
  const playbooks = [playbook].flat();
  const settings = Array.isArray(playbook) ? { ...setting.settings } : { [playbook.name]: setting.settings };
  const scene = sceneOf(setting);
  const { result, asked } = tryInquiry(
    examine(playbooks, scene, settings, () => true),
    answers,
  );
  const { findings, rootCauses } = conclude(playbooks, scene, settings, result);
  return { finding: findings[0], findings, plan: rootCauses[0]?.plan ?? null, asked };
}

/** One attempt at the proof of a fault's repair, or with `retire` of its workaround's removal. */
export function tryProof(
  playbook: Playbook,
  finding: Finding,
  answers: readonly Answer[],
  {
    appliedAt,
    memo,
    retire,
    ...setting
  }: Setting & { appliedAt?: number; memo?: unknown; retire?: boolean } = {},
): Proof {
  const context = contextFor(playbook, sceneOf(setting), { [playbook.name]: setting.settings });
  const remedy = (retire && playbook.retire) || playbook;
  const inquiry = proofOf(playbook, remedy, finding, {
    ...context,
    appliedAt: appliedAt ?? context.now,
    memo,
  });
  return tryInquiry(inquiry, answers).result;
}
