import { parseSelector } from "../../../../shared/domain/calico-selector.ts";
import type { Evidence } from "../../../../shared/domain/evidence.ts";
import { labelsOf, podIdentity } from "../../../../shared/domain/facts/network-policy.ts";
import { all, attempt, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import type { Match } from "./match.ts";

/** One end of a flow: a pod, a node, or only an address. */
export interface End {
  address: string;
  pod?: { namespace: string; name: string };
  /** The node that this end is, if it is one. */
  node?: string;
}

/** `unread` says why there may be more labels than these. */
interface Labels {
  known: Record<string, string>;
  unread?: string;
}

export interface Workload {
  name: string;
  namespace: string;
  labels: Record<"pod" | "namespace" | "serviceAccount", Labels>;
  /** Undefined if the pod could not be read. */
  ports?: { name: string; protocol: string; port: number }[];
}

/** A pod in the host's network has no `workload`: to a policy it is its node. */
export interface Endpoint {
  address: string;
  node?: string;
  workload?: Workload;
}

const NAME = "projectcalico.org/name";

const lackOf = (evidence: Evidence<unknown>, what: string) =>
  evidence.state === "failed" ? evidence.reason : `${what} was not found`;

function labelsFrom(evidence: Evidence<Labels["known"]>, what: string, implied: Labels["known"]): Labels {
  return evidence.state === "present"
    ? { known: { ...evidence.value, ...implied } }
    : { known: implied, unread: lackOf(evidence, what) };
}

/** Adds the labels that Kubernetes and Calico give to every object, which are known without any right. */
export function* readEndpoint({ address, pod, node }: End): Inquiry<Endpoint> {
  if (!pod) return { address, node };
  const { namespace } = pod;
  const name = `${namespace}/${pod.name}`;
  const [found, ofNamespace] = yield* all([
    attempt(podIdentity({ namespace, name: pod.name })),
    attempt(labelsOf({ plural: "namespaces", name: namespace })),
  ]);
  const implied = { "projectcalico.org/namespace": namespace, "projectcalico.org/orchestrator": "k8s" };
  const namespaceLabels = labelsFrom(ofNamespace, `The namespace ${namespace}`, {
    "kubernetes.io/metadata.name": namespace,
    [NAME]: namespace,
  });
  if (found.state !== "present") {
    const unread = lackOf(found, `The pod ${name}`);
    const labels = {
      pod: { known: implied, unread },
      namespace: namespaceLabels,
      serviceAccount: { known: {}, unread },
    };
    return { address, workload: { name, namespace, labels } };
  }

  const { hostNetwork, serviceAccount, ports, ...identity } = found.value;
  if (hostNetwork) return { address, node: identity.node };
  const ofAccount = yield* attempt(labelsOf({ plural: "serviceaccounts", namespace, name: serviceAccount }));
  const labels = {
    pod: { known: { ...identity.labels, ...implied, "projectcalico.org/serviceaccount": serviceAccount } },
    namespace: namespaceLabels,
    serviceAccount: labelsFrom(ofAccount, `The ServiceAccount ${serviceAccount}`, { [NAME]: serviceAccount }),
  };
  return { address, node: identity.node, workload: { name, namespace, labels, ports } };
}

const KEYWORD = /^(all|global|has|in|not|contains|starts|ends|with)$/;

/** Whether a selector in Calico's language picks these labels. An empty one picks all. */
export function selects(selector: string | undefined, { known, unread }: Labels): Match {
  // `global()` picks only what is in no namespace, so never a pod.
  const text = (selector ?? "").replaceAll(/global\(\s*\)/g, "!all()");
  const test = parseSelector(text);
  if (!test) return { doubt: `The selector ${selector} does not parse` };
  const keys = text.replaceAll(/"[^"]*"|'[^']*'/g, "").match(/[\w./-]+/g) ?? [];
  if (keys.some((key) => /^pc(ns|sa)\./.test(key))) {
    return { doubt: `The selector ${selector} uses labels that are internal to Calico` };
  }
  const needsMore = keys.some((key) => !KEYWORD.test(key) && !Object.hasOwn(known, key));
  return unread && needsMore ? { doubt: unread } : test(known);
}
