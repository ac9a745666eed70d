import { type Advice, code } from "../../../shared/domain/advice.ts";
import type { RunningCni } from "../lib/adapters.ts";
import { kubectl } from "../lib/kubectl.ts";
import { leftToPerson, type SettingChange } from "../lib/setting-change.ts";

/** Sets a chart's values where the distribution deploys that chart. Elsewhere the advice is `otherwise`. */
export function inChartValues(
  { set, distribution }: RunningCni,
  values: string[],
  ...otherwise: Advice
): SettingChange {
  const advice = set && distribution.bundledCni?.setValues?.(set, values);
  if (!set || !advice) return leftToPerson(...otherwise);
  const { namespace = "", name } = set.metadata;
  const restart = kubectl("-n", namespace, "rollout", "restart", `daemonset/${name}`);
  return leftToPerson(...advice, "Once its Job has run, restart the agents:", code(restart));
}
