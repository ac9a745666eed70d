import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import type { Pod, Requirement } from "../../../../shared/domain/facts/workloads.ts";
import { parseQuantity } from "../../../../shared/domain/quantity.ts";

// Whether a node is one that a pod could use, by the scheduler's rules that concern the two alone.

const OUT_OF_SERVICE =
  /^node\.kubernetes\.io\/(not-ready|unreachable|network-unavailable|unschedulable|\w+-pressure)$/;

type Taint = Node["spec"]["taints"][number];

const tolerates = ({ spec }: Pod, taint: Taint) =>
  spec.tolerations?.some(
    ({ key, operator, value = "", effect }) =>
      (!key || key === taint.key) &&
      (!effect || effect === taint.effect) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );

function meets(actual: string | undefined, { operator, values = [] }: Requirement): boolean {
  if (actual === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  const [own, limit] = [Number(actual), Number(values[0])];
  const listed = values.includes(actual);
  return { In: listed, NotIn: !listed, Exists: true, Gt: own > limit, Lt: own < limit }[operator] ?? false;
}

function isSelected(
  { spec: { nodeSelector = {}, affinity } }: Pod,
  { metadata: { name, labels } }: Node,
): boolean {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const isWanted = terms?.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.every((one) => meets(labels[one.key], one)) &&
      matchFields.every((one) => meets(name, one)),
  );
  return isWanted !== false && Object.entries(nodeSelector).every(([key, value]) => labels[key] === value);
}

function isLargeEnough({ spec: { containers } }: Pod, { status: { allocatable } }: Node): boolean {
  if (!allocatable) return true;
  const amount = (text = "0") => parseQuantity(text) ?? 0n;
  const requests = containers.map(({ resources }) => resources?.requests ?? {});
  return requests
    .flatMap(Object.keys)
    .every(
      (resource) =>
        requests.reduce((sum, own) => sum + amount(own[resource]), 0n) <= amount(allocatable[resource]),
    );
}

/** The taint of a node that is down, under pressure or cordoned, if nothing else keeps the pod off it. */
export function onlyObstacle(pod: Pod, node: Node): string | undefined {
  const barring = node.spec.taints.filter(
    (taint) => taint.effect !== "PreferNoSchedule" && !tolerates(pod, taint),
  );
  const fits =
    barring.every(({ key }) => OUT_OF_SERVICE.test(key)) && isSelected(pod, node) && isLargeEnough(pod, node);
  return fits ? barring[0]?.key : undefined;
}
