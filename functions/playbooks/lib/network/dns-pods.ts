import type { ServiceRoute } from "../../../../shared/domain/facts/services.ts";
import { type Pod, pods, podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { type NoFault, notApplicable } from "../../../../shared/domain/finding.ts";
import { type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { unsureFor } from "../../../../shared/domain/playbook.ts";
import type { Proof } from "../../../../shared/domain/proof.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { CLUSTER_DNS, dnsService } from "../cluster-dns.ts";
import { crashLog, isStaying } from "../pods.ts";
import type { Path } from "../traffic.ts";
import { cannotMeasure, judgeTraffic } from "./proofs.ts";
import { surveyOf } from "./survey.ts";

export function* serverPods(): Inquiry<Pod[]> {
  return (yield* readList(pods(CLUSTER_DNS))).filter(isStaying);
}

/** The DNS Service and its pods, or the verdict on a cluster that has none, or hides them. */
export function visibleDns(): Inquiry<{ dns: ServiceRoute; pods: Pod[] } | NoFault> {
  function* find() {
    const dns = yield* dnsService();
    return dns ? { dns, pods: yield* serverPods() } : notApplicable("The cluster has no DNS Service");
  }
  return orElse(find(), unsureFor);
}

export function* cacheOn(node: string): Inquiry<Pod | undefined> {
  const isCache = ({ metadata }: Pod) => /^node-?local-?dns$/.test(metadata.labels["k8s-app"] ?? "");
  return (yield* readList(podsOn(node))).find((pod) => isCache(pod) && isStaying(pod));
}

/** The line with which CoreDNS's loop plugin ended this pod's last run. */
export function* loopLine(pod: Pod): Inquiry<string | undefined> {
  return (yield* crashLog(pod)).find((line) => /plugin\/loop: Loop .* detected for zone/.test(line));
}

/** Look-ups of the API server's name from a pod on each of these nodes. */
export function* namesResolve(nodes: readonly string[], paths: readonly Path[]): Inquiry<Proof> {
  const survey = yield* surveyOf(nodes, { pods: false });
  const results = survey.results.filter(({ path }) => paths.includes(path));
  if (results.length === 0) return cannotMeasure(survey);
  return judgeTraffic(
    results,
    `kubernetes.default.svc resolves from pods on ${listOf([...new Set(results.map(({ from }) => from))])}`,
  );
}
