import { z } from "zod";
import { absent, type FailedEvidence } from "../../../../shared/domain/evidence.ts";
import { IpAddress, routeTo } from "../../../../shared/domain/facts/network.ts";
import { addressOf, type Node, nodeRef, nodes } from "../../../../shared/domain/facts/nodes.ts";
import {
  addressesWithoutRules,
  inEachFamily,
  proxyHealth,
  ServiceRoute,
  serviceRoutes,
} from "../../../../shared/domain/facts/services.ts";
import { isPodReady, type Pod, pods, podsOn } from "../../../../shared/domain/facts/workloads.ts";
import {
  fault,
  healthy,
  type NoFault,
  notApplicable,
  skipped,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse, read, readList } from "../../../../shared/domain/inquiry.ts";
import { familyOf } from "../../../../shared/domain/ip.ts";
import { type Context, unsureFor } from "../../../../shared/domain/playbook.ts";
import { disproved, unproved } from "../../../../shared/domain/proof.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { distributionOf } from "../../distributions/index.ts";
import { possiblePolicies } from "../../lib/control.ts";
import { isPrecise, withError } from "../../lib/errors/conclusion.ts";
import { podError, runningError } from "../../lib/errors/pod-error.ts";
import { cannotLook, NEEDS_TRAFFIC, notChecked, unlessReplayed } from "../../lib/gaps.ts";
import { judgeTraffic } from "../../lib/network/proofs.ts";
import { Restart, restartOf, restartPlan } from "../../lib/network/restart.ts";
import {
  connectAttempts,
  findServices,
  isKubeProxy,
  PROXY_LABELS,
  serviceName,
} from "../../lib/network/service-paths.ts";
import { survey } from "../../lib/network/survey.ts";
import { nameOf, pickSuspects, workingNodes } from "../../lib/nodes.ts";
import { crashingContainer, stuckReason } from "../../lib/pods.ts";
import { firstReading, readingAfter, settleSettings } from "../../lib/readings.ts";
import { serversOf } from "../../lib/servers.ts";
import { send } from "../../lib/traffic.ts";
import { defineFault } from "../define-fault.ts";

const Settings = settleSettings("5s").extend({
  healthPort: z.number().int().min(1).max(65_535).default(10_256),
});
type Settings = z.infer<typeof Settings>;

const Detail = z.object({
  node: z.string(),
  /** There is none where kube-proxy is not at fault. */
  restart: Restart.optional(),
  stale: z.array(ServiceRoute.pick({ namespace: true, name: true })),
});
type Detail = z.infer<typeof Detail>;

const HEALTH = {
  silent: "does not answer",
  refused: "is refused",
  unhealthy: "reports an error",
  healthy: "passes",
};

function* proxyOn(node: string): Inquiry<Pod | undefined> {
  return (yield* readList(podsOn(node))).find((pod) => isKubeProxy(pod) && !pod.metadata.deletionTimestamp);
}

/** Whether kube-proxy runs inside the distribution's own process. */
function* isEmbedded(): Inquiry<boolean> {
  const cluster = yield* readList(nodes());
  const distribution = distributionOf(cluster);
  const servers = serversOf(distribution, cluster);
  const wanted = servers.length > 0 && !servers.some(({ kubeProxyDisabled }) => kubeProxyDisabled);
  return wanted && distribution.embeds?.includes("kube-proxy") === true;
}

/** Its health, and the fact that gave it. k3s, RKE2 and some config files bind the port to loopback. */
function* healthOf(node: Node, pod: Pod | undefined, embedded: boolean, { healthPort }: Settings) {
  const words = pod?.spec.containers.flatMap(({ command, args }) => [...command, ...args]) ?? [];
  const bound = /--healthz-bind-address=(\S*)/.exec(words.join(" "))?.[1] ?? "";
  const [, host = bound, port] = IpAddress.safeParse(bound).success
    ? []
    : (/^\[?(.*?)]?:(\d+)$/.exec(bound) ?? []);
  const own = addressOf(node) ?? "127.0.0.1";
  const loopback = familyOf(own) === "IPv6" ? "::1" : "127.0.0.1";
  const at = (address: string) =>
    proxyHealth({ node: nameOf(node), address, port: Number(port) || healthPort });

  const check = at(["127.0.0.1", "::1"].includes(host) ? host : embedded ? loopback : own);
  const health = yield* need(check);
  if (health !== "refused" || !pod || host) return { check, health };
  const others = [...new Set([loopback, "127.0.0.1"])].map(at);
  const answers = yield* all(others.map((other) => unlessReplayed(need(other))));
  const index = answers.findIndex((answer) => answer && answer !== "refused");
  return { check: others[index] ?? check, health: answers[index] ?? health };
}

/** Services with a ready endpoint whose address, or one of whose endpoints, the node's rules lack. */
function* staleServices(node: string, reading = firstReading): Inquiry<ServiceRoute[]> {
  const services = (yield* readList(serviceRoutes({})))
    .flatMap(inEachFamily)
    .filter(({ endpoints }) => endpoints.length > 0);
  // Topology and a local traffic policy leave endpoints out by design, so the rules need only one of them.
  const addresses = [
    ...new Set(
      services.flatMap(({ address, endpoints }) => [address, ...endpoints.map((one) => one.address)]),
    ),
  ];
  if (addresses.length === 0) return [];
  const lacking = new Set(yield* need(reading(addressesWithoutRules({ node, addresses }))));
  return services.filter(
    ({ address, endpoints }) => lacking.has(address) || endpoints.every((one) => lacking.has(one.address)),
  );
}

const namesOf = (services: ServiceRoute[]) => listOf([...new Set(services.map(serviceName))]);

function* down(node: Node, pod: Pod | undefined, state: string, stale: ServiceRoute[], evidence: string[]) {
  const name = nameOf(node);
  const services = new Map(stale.map(({ namespace, name }) => [`${namespace}/${name}`, { namespace, name }]));
  return fault<Detail>("kube-proxy-down", {
    subject: nodeRef(node),
    summary: `kube-proxy on ${name} is ${state}, so new and changed Services fail there`,
    evidence,
    detail: { node: name, restart: yield* restartOf(pod, "kube-proxy", name), stale: [...services.values()] },
  });
}

/** The API alone shows this. The rules only say which Services it has cost so far. */
function* cannotRun(node: Node, pod: Pod, now: number): Inquiry<Verdict<Detail>> {
  const stale = yield* orElse(staleServices(nameOf(node)), () => []);
  const found = yield* down(node, pod, "not running", stale, [
    `${pod.metadata.name} ${crashingContainer(pod) ? "keeps crashing" : `does not start (${stuckReason(pod)})`}.`,
    ...(stale.length > 0 ? [`The node's rules lack ${namesOf(stale)}, or all of its ready endpoints.`] : []),
  ]);
  return withError(found, yield* podError(pod, now));
}

function* staleTwice(node: string, { settle }: Settings): Inquiry<ServiceRoute[]> {
  const staleAt = (reading = firstReading) => orElse(staleServices(node, reading), () => []);
  return (yield* staleAt()).length > 0 ? yield* staleAt(readingAfter(settle)) : [];
}

/** Where the health check cannot be made, rules that stay behind are still a symptom. */
function* withoutHealth(node: string, lack: FailedEvidence, settings: Settings): Inquiry<NoFault> {
  const stale = yield* staleTwice(node, settings);
  if (stale.length === 0) return notChecked(lack);
  const summary = `The rules of ${node} lack ${namesOf(stale)}, and the health of kube-proxy is unknown. ${lack.reason}`;
  return unsure(summary, lack.remedy, { cause: "kube-proxy-down" });
}

/** Cilium and Calico's eBPF mode replace it on purpose. If it runs on the node's peers, it may be a stopped unit. */
function* withoutProxy(node: string, { nodes: examined, settings }: Context<Settings>): Inquiry<NoFault> {
  function* runsOn(peer: Node) {
    return (yield* healthOf(peer, yield* proxyOn(nameOf(peer)), false, settings)).health === "healthy";
  }
  const peers = yield* workingNodes(examined.filter((name) => name !== node));
  const running = yield* all(peers.map((peer) => orElse(runsOn(peer), () => false)));
  const stale = running.includes(true) ? yield* staleTwice(node, settings) : [];
  if (stale.length === 0) return notApplicable(`${node} runs no kube-proxy`);
  return unsure(
    `kube-proxy runs on other nodes and not on ${node}, whose rules lack ${namesOf(stale)}`,
    `Start it on ${node}, as a unit or a pod, unless something else serves Services there.`,
    { cause: "kube-proxy-down" },
  );
}

/** Its health check lags by a minute, and passes if it has never had a Service to write. Traffic shows it sooner. */
function* failsQuietly(node: Node, pod: Pod | undefined, context: Context<Settings>) {
  if (!pod) return undefined;
  const own = (yield* survey(context)).results.filter(({ from }) => from === nameOf(node));
  const reaches = (path: string) => own.some((one) => one.path === path && one.works);
  const fails = (path: string) => own.some((one) => one.path === path && !one.works);
  const onlyServices =
    (fails("Service TCP") && reaches("Service endpoint TCP")) ||
    (fails("DNS Service UDP") && reaches("DNS pod UDP"));
  const error = onlyServices ? yield* runningError(pod) : undefined;
  if (!error) return undefined;
  const stale = yield* staleTwice(nameOf(node), context.settings);
  if (stale.length === 0 && !isPrecise(error)) return undefined;
  const seen = `Pods on ${nameOf(node)} reach a Service's endpoint, and not the Service.`;
  return withError(yield* down(node, pod, "not working", stale, [seen]), error);
}

const passing = (node: string, notes?: Parameters<typeof healthy>[1]) =>
  healthy(`kube-proxy on ${node} passes its health check`, notes);

/** Keeps a verdict on kube-proxy from ruling out a missing route. */
const PROXY_ALONE = { lookedFor: ["kube-proxy-down"] };

/** The kernel routes a host's own packet before kube-proxy's rules see it. A pod's is translated first, and so works. */
function* withoutRoute(node: Node, { targets }: Context<Settings>) {
  const [name, { api }] = [nameOf(node), yield* findServices([node])];
  if (!api || (yield* read(routeTo({ from: { node: name }, to: api.address }))) !== absent) return undefined;
  // A CNI may translate the address sooner, at the socket.
  const [tried] = yield* send(name, "host", connectAttempts(api).slice(0, 1));
  if (!tried || tried.works) return undefined;
  const summary = `${name} has no usable route to the Services' range, so its host-network pods reach no Service`;
  // An air-gapped site may give each such pod the API server's own address.
  const isFelt =
    targets.some((target) => target.kind === "node" && target.name === name) ||
    (yield* readList(podsOn(name))).some((one) => one.spec.hostNetwork && crashingContainer(one));
  if (!isFelt) return passing(name, { ...PROXY_ALONE, warnings: [`${summary}.`] });
  return fault<Detail>("no-route-to-services", {
    subject: nodeRef(node),
    summary,
    evidence: [`Its kernel finds no route to ${api.address}, the address of ${serviceName(api)}.`],
    detail: { node: name, stale: [] },
  });
}

function* examine(node: Node, context: Context<Settings>): Inquiry<Verdict<Detail>> {
  const { thorough, settings } = context;
  const name = nameOf(node);
  const pod = yield* proxyOn(name);
  if (pod && (crashingContainer(pod) || stuckReason(pod))) return yield* cannotRun(node, pod, context.now);
  if (!thorough) return skipped(`The API shows nothing wrong with kube-proxy on ${name}`);

  const embedded = !pod && (yield* isEmbedded());
  const first = yield* orElse(healthOf(node, pod, embedded, settings), (lack) => lack);
  const quiet =
    "reason" in first || first.health === "healthy" ? yield* failsQuietly(node, pod, context) : undefined;
  if (quiet) return quiet;
  if ("reason" in first)
    return pod || embedded ? yield* withoutHealth(name, first, settings) : notChecked(first);
  if (first.health === "healthy") {
    const unrouted = yield* orElse(withoutRoute(node, context), () => passing(name, PROXY_ALONE));
    return unrouted ?? passing(name);
  }
  if (!pod && !embedded && first.health === "refused") return yield* withoutProxy(name, context);

  const warning = `The health check of kube-proxy on ${name} ${HEALTH[first.health]}.`;
  const upToDate = healthy(`The rules of ${name} have every Service that was checked`, {
    ...PROXY_ALONE,
    warnings: [warning],
  });
  // Rules that are current today will not stay so while it keeps failing.
  const error = pod && (yield* runningError(pod));
  if (!error?.known && (yield* staleServices(name)).length === 0) return upToDate;
  const later = readingAfter(settings.settle);
  const [health, stale] = yield* all([need(later(first.check)), staleServices(name, later)]);
  if (health === "healthy") return healthy(`kube-proxy on ${name} has recovered`, PROXY_ALONE);
  if (!error?.known && stale.length === 0) return upToDate;
  const lacking = `The node's rules still lack ${namesOf(stale)}, or all of its ready endpoints.`;
  return withError(
    yield* down(node, pod, "not working", stale, [warning, ...(stale.length > 0 ? [lacking] : [])]),
    error,
  );
}

export const kubeProxyDown = defineFault({
  name: "kube-proxy-down",
  title: "kube-proxy has stopped updating a node's Service rules",
  page: "network",
  alerts: ["KubeProxyDown"],
  raises: ["DnsCacheCannotReachUpstream"],
  causes: {
    "kube-proxy-down": { title: "kube-proxy has stopped updating a node's Service rules", risk: "safe" },
    "no-route-to-services": { title: "A node has no route to the Services' range", risk: "escalate" },
  },
  layer: "services",
  explains: ["dns", "symptom"],
  settings: Settings,
  detail: Detail,
  *diagnose(context) {
    // A pod that cannot run shows in the API, so it is found on nodes outside the sample too.
    const proxies = yield* all(
      PROXY_LABELS.map((key) =>
        orElse(readList(pods({ namespace: "kube-system", labelSelector: `${key}=kube-proxy` })), () => []),
      ),
    );
    const suspects = proxies
      .flat()
      .filter((pod) => crashingContainer(pod) || stuckReason(pod))
      .flatMap(({ spec }) => spec.nodeName ?? []);
    const working = yield* workingNodes([...context.nodes, ...pickSuspects(context, suspects)]);
    if (working.length === 0) return cannotLook("No node is Ready", NEEDS_TRAFFIC);
    return yield* all(
      working.map(function* (node) {
        return { about: [nameOf(node)], ...(yield* orElse(examine(node, context), unsureFor)) };
      }),
    );
  },
  plan: ({ detail: { node, restart } }) =>
    restart
      ? restartPlan(
          [restart],
          ["Keep the change in the installer's settings, and give kube-proxy a liveness probe on /livez."],
        )
      : {
          instructions: [
            `On ${node}, add a default route, or a route to the Services' range by its main interface.`,
            "If it has one, remove the blackhole, unreachable or prohibit route, or the rule, that comes before it.",
          ],
          permanentFix: ["Keep that route in the node's network settings."],
        },
  *verify({ detail: { node, stale } }) {
    const pod = yield* proxyOn(node);
    if (!pod || !isPodReady(pod)) return disproved(`kube-proxy is not ready on ${node}`, { retryInMs: 1000 });
    const wasStale = (service: ServiceRoute) =>
      stale.some((one) => serviceName(one) === serviceName(service));
    const still = (yield* staleServices(node)).filter(wasStale);
    if (
      stale.length > 0 &&
      stale.every((one) => still.some((service) => serviceName(service) === serviceName(one)))
    )
      return disproved(`The rules of ${node} still lack ${namesOf(still)}`, {
        retryInMs: 1000,
      });

    // A policy may keep the probe pod from an application, so a Service counts only if its endpoint answers.
    const services = (yield* readList(serviceRoutes({}))).filter(
      (service) => !still.some((one) => serviceName(one) === serviceName(service)),
    );
    const candidates = [
      ...services.filter(wasStale).slice(0, 2),
      ...services.filter(({ name }) => name === "kubernetes"),
    ];
    const results = yield* send(node, "pod", candidates.flatMap(connectAttempts));
    const reachable = results
      .filter(({ path, works }) => path === "Service endpoint TCP" && works)
      .map(({ to }) => to);
    const judged = results.filter(({ to }) => reachable.includes(to));
    if (judged.length === 0) {
      const policies = yield* possiblePolicies();
      return unproved(
        `The rules of ${node} are current, but its probe pod reaches no Service's endpoint${policies ? `, perhaps because of ${policies}` : ""}`,
      );
    }
    return judgeTraffic(
      judged,
      `The rules of ${node} are current, and a pod there reaches ${listOf([...new Set(reachable)])} by Service address`,
    );
  },
});
