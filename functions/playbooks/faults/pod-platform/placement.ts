import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import type { Container, Pod, PodTerm } from "../../../../shared/domain/facts/workloads.ts";
import { parseQuantity } from "../../../../shared/domain/quantity.ts";
import { isStaying } from "../../lib/pods.ts";

// Whether a node is one that a pod could use, by the scheduler's rules.

export const CORDON = "node.kubernetes.io/unschedulable";
/** These tell how a node is, where other taints tell whom it is kept for. */
const STATE_TAINT =
  /^node\.[\w.-]+\/((agent-)?not-ready|unreachable|network-unavailable|unschedulable|\w+-pressure|out-of-service|shutdown|uninitialized)$/;
const NAMESPACE_LABEL = "kubernetes.io/metadata.name";

type Taint = Node["spec"]["taints"][number];
type Labels = Record<string, string>;

const tolerates = ({ spec }: Pod, taint: Taint) =>
  spec.tolerations?.some(
    ({ key, operator, value = "", effect }) =>
      (!key || key === taint.key) &&
      (!effect || effect === taint.effect) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );

const hasLabels = (labels: Labels, wanted?: Labels | null) =>
  Object.entries(wanted ?? {}).every(([key, value]) => labels[key] === value);

function meets(
  actual: string | undefined,
  { operator, values }: { operator: string; values?: string[] | null },
): boolean {
  if (actual === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  const [own, limit] = [Number(actual), Number(values?.[0])];
  const listed = !!values?.includes(actual);
  return { In: listed, NotIn: !listed, Exists: true, Gt: own > limit, Lt: own < limit }[operator] ?? false;
}

function isSelected(
  { spec: { nodeSelector, affinity } }: Pod,
  { metadata: { name, labels } }: Node,
): boolean {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const isWanted = terms?.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((one) => meets(labels[one.key], one)) &&
      matchFields.every((one) => meets(name, one)),
  );
  return isWanted !== false && hasLabels(labels, nodeSelector);
}

function isLargeEnough({ spec }: Pod, { status: { allocatable } }: Node): boolean {
  if (!allocatable) return true;
  const amount = (text = "0") => parseQuantity(text) ?? 0n;
  function fit(together: Pick<Container, "resources">[]): boolean {
    const requests = together.map(({ resources }) => resources?.requests ?? {});
    const total = (resource: string) => requests.reduce((sum, own) => sum + amount(own[resource]), 0n);
    return requests
      .flatMap(Object.keys)
      .every((resource) => total(resource) <= amount(allocatable?.[resource]));
  }
  return fit([spec]) && fit(spec.containers) && spec.initContainers.every((one) => fit([one]));
}

const selects = (selector: PodTerm["labelSelector"], labels: Labels) =>
  !!selector &&
  hasLabels(labels, selector.matchLabels) &&
  (selector.matchExpressions ?? []).every((one) => meets(labels[one.key], one));

/** Only the pod's own namespace is read, so what a term asks of others is taken as met. */
function hasRightCompany(pod: Pod, node: Node, byName: Map<string, Node>, namespaced: Pod[]): boolean {
  const { podAffinity, podAntiAffinity } = pod.spec.affinity ?? {};
  const { namespace: own = "" } = pod.metadata;
  const isOwn = (name: string) => name === own;
  const staysHome = ({ namespaces = [], namespaceSelector }: PodTerm) =>
    !namespaceSelector && namespaces.every(isOwn);
  const coversHome = (term: PodTerm) =>
    staysHome(term) ||
    term.namespaces?.some(isOwn) ||
    selects(term.namespaceSelector, { [NAMESPACE_LABEL]: own });
  const wanted = podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.filter(staysHome) ?? [];
  const shunned = podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.filter(coversHome) ?? [];

  function isNear({ spec }: Pod, { topologyKey }: PodTerm): boolean {
    const domain = node.metadata.labels[topologyKey];
    return domain !== undefined && byName.get(spec.nodeName ?? "")?.metadata.labels[topologyKey] === domain;
  }
  const isPartner = ({ metadata }: Pod) =>
    wanted.every((term) => selects(term.labelSelector, metadata.labels));
  const isRival = (one: Pod) =>
    shunned.some((term) => selects(term.labelSelector, one.metadata.labels) && isNear(one, term));
  // A dead node's pods stay Terminating. They show where a partner would run, and are in nobody's way.
  const partners = namespaced.filter(
    (one) => one.spec.nodeName && (isStaying(one) || one.metadata.deletionTimestamp) && isPartner(one),
  );
  const hasPartners =
    partners.length === 0
      ? isPartner(pod)
      : wanted.every((term) => partners.some((one) => isNear(one, term)));
  return hasPartners && !namespaced.some((one) => isStaying(one) && isRival(one));
}

/** The nodes that only their state keeps the pod off, each with the taint that shows it. Cordons come last. */
export function nodesMissed(pod: Pod, nodes: readonly Node[], namespaced: Pod[]) {
  const cordonsLast = (a: string, b: string) => Number(a === CORDON) - Number(b === CORDON);
  const byName = new Map(nodes.map((node) => [node.metadata.name, node]));
  return nodes
    .flatMap((node) => {
      const barring = node.spec.taints
        .filter((taint) => taint.effect !== "PreferNoSchedule" && !tolerates(pod, taint))
        .map(({ key }) => key);
      const [taint] = barring.toSorted(cordonsLast);
      const suits =
        taint &&
        barring.every((key) => STATE_TAINT.test(key)) &&
        isSelected(pod, node) &&
        isLargeEnough(pod, node) &&
        hasRightCompany(pod, node, byName, namespaced);
      return suits ? { name: node.metadata.name, taint } : [];
    })
    .sort((a, b) => cordonsLast(a.taint, b.taint));
}
