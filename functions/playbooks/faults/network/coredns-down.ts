import { z } from "zod";
import { failed } from "../../../../shared/domain/evidence.ts";
import { type ServiceRoute, serviceRoutes } from "../../../../shared/domain/facts/services.ts";
import { deploymentRef, deployments } from "../../../../shared/domain/facts/settings.ts";
import { PING_BYTES } from "../../../../shared/domain/facts/traffic.ts";
import { isPodReady, type Pod } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, MissingEvidence, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import type { Context } from "../../../../shared/domain/playbook.ts";
import { setField } from "../../../../shared/domain/steps/objects.ts";
import { ObjectRef } from "../../../../shared/domain/target.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { CLUSTER_DNS } from "../../lib/cluster-dns.ts";
import { unsureOfPolicy } from "../../lib/control.ts";
import { isPrecise, withError } from "../../lib/errors/conclusion.ts";
import { podError, runningError, warningAbout } from "../../lib/errors/pod-error.ts";
import { corefileOf } from "../../lib/network/corefile.ts";
import { cacheOn, loopLine, namesResolve, visibleDns } from "../../lib/network/dns-pods.ts";
import { Restart, restartOf, restartPlan } from "../../lib/network/restart.ts";
import { apiServerName, lookUp, serviceName } from "../../lib/network/service-paths.ts";
import { type Survey, survey } from "../../lib/network/survey.ts";
import { nameOf, workingNodes } from "../../lib/nodes.ts";
import { ownerOf } from "../../lib/ownership.ts";
import { crashingContainer, stuckReason } from "../../lib/pods.ts";
import { settleSettings } from "../../lib/readings.ts";
import { type Attempt, allWork, asPaths, failsTwice, isUnanswered, NEEDS_TOOLS } from "../../lib/traffic.ts";
import { defineFault } from "../define-fault.ts";

const Settings = settleSettings("3s");
const Detail = z.object({
  restarts: z.array(Restart),
  /** Set when it has been scaled to zero. */
  scale: z.object({ object: ObjectRef, owner: z.string().optional() }).optional(),
  /** What a person has to do, where no restart would help. */
  cure: z.string().optional(),
});
type Detail = z.infer<typeof Detail>;

const MOST_PODS = 4;
const permanentFix = [
  "Run at least two CoreDNS replicas on different nodes, with enough memory and a liveness probe.",
];

const subjectOf = ({ namespace, name }: ServiceRoute) => ({ kind: "Service", namespace, name });
const nodeOf = (pod: Pod) => pod.spec.nodeName ?? "";
const namesOf = (pods: Pod[]) => listOf(pods.map(({ metadata }) => metadata.name));

function* restartsOf(pods: Pod[]): Inquiry<Detail> {
  return { restarts: yield* all(pods.map((pod) => restartOf(pod, "CoreDNS", nodeOf(pod)))) };
}

function* scaledToZero(dns: ServiceRoute): Inquiry<Verdict<Detail>> {
  const found = yield* readList(deployments(CLUSTER_DNS));
  const [deployment] = found;
  if (!deployment || found.some(({ spec }) => spec.replicas > 0))
    return skipped(`${serviceName(dns)} has no pods yet`);
  const object = deploymentRef(deployment);
  return fault("coredns-down", {
    subject: object,
    summary: `${object.name} is scaled to zero, so ${serviceName(dns)} has no endpoint`,
    detail: { restarts: [], scale: { object, owner: ownerOf(deployment.metadata)?.name } },
  });
}

/** From its own node, so that no overlay or Service lies in between. Any answer, even an error, shows life. */
function* isHung(pod: Pod, dns: ServiceRoute, name: string, settleMs: number): Inquiry<boolean> {
  const address = pod.status.podIP;
  if (!address || !pod.status.containerStatuses.every(({ state }) => state.running)) return false;
  const port = dns.endpoints[0]?.port;
  const attempts: Attempt[] = [
    { to: address, path: "DNS pod UDP", check: lookUp(name, address, port) },
    { to: address, path: "pod ICMP", check: { kind: "icmp", address, bytes: PING_BYTES } },
  ];
  const results = yield* failsTwice([nodeOf(pod), "host", attempts], settleMs, ([query, echo]) => {
    if (!query || !echo)
      throw new MissingEvidence(failed(`The probe image cannot ping and query ${address}`, NEEDS_TOOLS));
    return echo.works && isUnanswered(query);
  });
  return results !== undefined;
}

const RESOLVER_UNASKED = skipped("The cluster has no DNS Service, and its pods' resolver was not asked");

/** With no DNS Service, what counts is whether the resolver that pods are given answers. */
function* withoutService(context: Context<z.infer<typeof Settings>>): Inquiry<Verdict<Detail> | undefined> {
  const { pods, results } = yield* survey(context);
  const [node, pod] = [...pods].find(([, one]) => one.clusterDomain && one.nameserver) ?? [];
  if (!node || !pod?.nameserver || !allWork(results, "Service TCP")) return RESOLVER_UNASKED;
  const to = pod.nameserver;
  if ((yield* readList(serviceRoutes({}))).some(({ address }) => address === to) || (yield* cacheOn(node)))
    return undefined;
  const query: Attempt = { to, path: "DNS Service UDP", check: lookUp(apiServerName(pod), to) };
  if (!(yield* failsTwice([node, "pod", [query]], context.settings.settle, ([one]) => isUnanswered(one))))
    return undefined;
  return fault("no-cluster-dns", {
    subject: { kind: "Cluster", name: context.cluster },
    summary: `The cluster has no DNS: pods are given the resolver ${to}, and no Service has that address`,
    evidence: [`A pod on ${node} reaches other Services, and twice got no answer there.`],
    detail: {
      restarts: [],
      cure: `Create the DNS pods' Service, at ${to}. If there are no such pods, install CoreDNS.`,
    },
  });
}

/** Why a running pod fails its readiness probe, tried from its own node as the kubelet does. */
function* whyUnready(
  pod: Pod,
  dns: ServiceRoute,
  { now, settings }: Context<z.infer<typeof Settings>>,
): Inquiry<Verdict<Detail> | undefined> {
  const [address, node, { name, namespace }] = [pod.status.podIP, nodeOf(pod), pod.metadata];
  const said = yield* warningAbout(pod, /^Unhealthy$/, now);
  const found = (why: string, cure: string) =>
    fault("dns-probe-fails", {
      subject: subjectOf(dns),
      summary: `${serviceName(dns)} has no ready endpoint: ${why}`,
      evidence: said && [said.line],
      detail: { restarts: [], cure },
    });
  if (/^Readiness probe failed: .*statuscode: 404/.test(said?.line ?? ""))
    return found(
      `${name} does not know the path of its readiness probe`,
      "Point the probe at /ready, on the port of the plugin ready.",
    );
  const port = Number(/^Readiness probe failed: Get "?http:\/\/\S+:(\d+)\//.exec(said?.line ?? "")?.[1]);
  if (!address || !port) return undefined;
  const probe: Attempt = { to: address, path: "pod TCP", check: { kind: "connect", address, port } };
  const [result] =
    (yield* failsTwice([node, "host", [probe]], settings.settle, ([one]) => !one?.works)) ?? [];
  if (!result) return undefined;
  const trace = `kubemend trace node/${node} pod/${namespace}/${name}:${port}`;
  if (result.outcome === "refused")
    return found(
      `${name} refuses the port of its readiness probe, ${port}`,
      `Add the plugin ready to the Corefile, or point the probe at the port that the Corefile gives it. If a firewall rejects it instead, this names the rule: ${trace}`,
    );
  return found(
    `${node} does not reach its own pod ${name}, so the kubelet's probe fails`,
    `Let the node and its pods reach each other in its firewall's INPUT and OUTPUT. This names the rule, or the route, that stops it: ${trace}`,
  );
}

/** The kubelets and the Corefile are each told the cluster's domain, and can differ. */
function* domainUnserved(
  pod: Pod,
  dns: ServiceRoute,
  { pods, results }: Survey,
): Inquiry<Verdict<Detail> | undefined> {
  const resolves = (node: string) =>
    results.some(({ from, path, works }) => from === node && works && path.startsWith("DNS"));
  const domain = [...pods].find(([node]) => !resolves(node))?.[1].clusterDomain;
  if (!domain) return undefined;
  const given = [...pods].flatMap(([node, { clusterDomain }]) => (clusterDomain === domain ? node : []));
  const about = given.length < pods.size ? given : undefined;
  const text = (yield* corefileOf(pod))?.text.replace(/#.*/g, "");
  const plugin = text && /^[ \t]*kubernetes\b[ \t]*([^\s{]*)/m.exec(text);
  // With no zone of its own, the plugin serves its server block's. What is imported is not seen.
  if (
    !text ||
    text.split(/[\s:{]/).some((zone) => zone.replace(/\.$/, "") === domain) ||
    (plugin ? /^\.?$/.test(plugin[1] ?? "") : /\bimport\b/.test(text))
  )
    return undefined;
  return fault("dns-domain-unserved", {
    subject: subjectOf(dns),
    about,
    summary: `Pods${about ? ` on ${listOf(about)}` : ""} look Services up under ${domain}, and the Corefile ${plugin ? `serves them under ${plugin[1]}` : "has no kubernetes plugin"}`,
    detail: {
      restarts: [],
      cure: "Give the Corefile's kubernetes plugin and the kubelets' clusterDomain the same domain.",
    },
  });
}

function* diagnose(context: Context<z.infer<typeof Settings>>): Inquiry<Verdict<Detail>> {
  const visible = yield* visibleDns();
  if ("verdict" in visible) {
    if (visible.verdict !== "not-applicable") return visible;
    return (yield* orElse(withoutService(context), () => RESOLVER_UNASKED)) ?? visible;
  }
  const { dns, pods } = visible;
  const noEndpoint = dns.endpoints.length === 0;
  if (noEndpoint && pods.length === 0) return yield* scaledToZero(dns);

  // A pod on a node that is down is that node's trouble.
  const working = (yield* workingNodes(pods.map(nodeOf))).map(nameOf);
  const placed = pods.filter((pod) => working.includes(nodeOf(pod)));
  if (noEndpoint && placed.length === 0)
    return skipped(`${serviceName(dns)} has no ready endpoint, and no pod on a node that is Ready`);
  const broken = placed.filter((pod) => crashingContainer(pod) || stuckReason(pod)).slice(0, MOST_PODS);
  if (noEndpoint && broken[0]) {
    if ((yield* all(broken.map(loopLine))).some(Boolean))
      return healthy("CoreDNS stops because it has found a loop");
    const summary = `${serviceName(dns)} has no ready endpoint: ${namesOf(broken)} cannot run`;
    const detail = yield* restartsOf(broken);
    const error = yield* podError(broken[0], context.now);
    return withError(fault("coredns-down", { subject: subjectOf(dns), summary, detail }), error);
  }

  const found = yield* survey(context);
  const asked = found.results.filter(({ path }) => path === "DNS pod UDP" || path === "DNS Service UDP");
  const warnings = broken.length > 0 ? [`${namesOf(broken)} cannot run, and others serve DNS.`] : [];
  if (asked.length === 0) {
    if (found.stopped.dns) return { ...unsureOfPolicy(found.stopped.dns), warnings };
    return skipped("No name is looked up in this diagnosis", { warnings });
  }
  if (asked.every(({ outcome }) => outcome === "ok"))
    return healthy("The DNS pods and their Service answer", { warnings });

  const answers = ({ status }: Pod) => asked.some(({ to, works }) => to === status.podIP && works);
  const suspects = placed
    .filter((pod) => !answers(pod) && (noEndpoint || isPodReady(pod)))
    .slice(0, MOST_PODS);
  const [client] = found.pods.values();
  const unserved = placed[0] && (yield* orElse(domainUnserved(placed[0], dns, found), () => undefined));
  if (unserved) return unserved;
  const name = apiServerName(client);
  const results = yield* all(suspects.map((pod) => isHung(pod, dns, name, context.settings.settle)));
  const hung = suspects.filter((_, index) => results[index]);
  const [first] = hung.length > 0 ? hung : suspects;
  const said = first && (yield* runningError(first));
  // It also logs every upstream and API time-out, which a broken network explains better.
  const error = isPrecise(said) ? said : undefined;
  if (hung.length === 0 && error) {
    const summary = `${namesOf(suspects)} cannot serve the cluster's names`;
    const detail = yield* restartsOf(suspects);
    return withError(
      fault("coredns-down", { subject: subjectOf(dns), summary, paths: asPaths(asked), detail }),
      error,
    );
  }
  if (hung.length === 0) {
    const unready = noEndpoint && first && (yield* orElse(whyUnready(first, dns, context), () => undefined));
    return unready || healthy("No DNS pod is hung: the trouble lies elsewhere", { warnings });
  }
  const silent = fault("coredns-down", {
    subject: subjectOf(dns),
    summary: `${namesOf(hung)} ${hung.length > 1 ? "run, and answer" : "runs, and answers"} no DNS query`,
    evidence: hung.map(
      (pod) =>
        `From ${nodeOf(pod)}, its own node, ${pod.status.podIP} answers a ping, and twice answered no query.`,
    ),
    paths: asPaths(asked),
    detail: yield* restartsOf(hung),
  });
  return withError(silent, error);
}

export const corednsDown = defineFault({
  name: "coredns-down",
  title: "CoreDNS is hung, crashing or scaled to zero",
  page: "network",
  raises: ["DnsCacheCannotReachUpstream", "KubePodCrashLooping"],
  risk: "safe",
  causes: {
    "no-cluster-dns": { title: "The cluster has no DNS", risk: "escalate" },
    "dns-probe-fails": { title: "The DNS pods run, and fail their readiness probe", risk: "escalate" },
    "dns-domain-unserved": {
      title: "The Corefile does not serve the pods' cluster domain",
      risk: "escalate",
    },
  },
  layer: "dns",
  explains: ["nodelocaldns-down", "symptom"],
  settings: Settings,
  detail: Detail,
  diagnose,
  plan({ detail: { restarts, scale, cure } }) {
    if (cure)
      return { instructions: [cure], permanentFix: ["Make the same change in the installer's settings."] };
    if (!scale) return restartPlan(restarts, permanentFix);
    return {
      steps: [setField({ object: scale.object, path: ["spec", "replicas"], from: 0, to: 2 })],
      risk: "approve",
      once: true,
      ends: scale.owner ? "mitigated" : "repaired",
      cautions: [
        `Someone may have scaled it down on purpose${scale.owner ? `, and ${scale.owner} may do so again` : ""}.`,
      ],
      permanentFix,
    };
  },
  verify: (_, { nodes }) => namesResolve(nodes, ["DNS Service UDP", "DNS Service TCP", "DNS pod UDP"]),
});
