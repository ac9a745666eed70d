import { z } from "zod";
import { addressOf, type Node, nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import {
  addressesWithoutRules,
  proxyHealth,
  ServiceRoute,
  serviceRoutes,
} from "../../../../shared/domain/facts/services.ts";
import { isPodReady, type Pod, podsOn } from "../../../../shared/domain/facts/workloads.ts";
import {
  fault,
  healthy,
  notApplicable,
  skipped,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import { all, attempt, type Inquiry, need, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import type { Context } from "../../../../shared/domain/playbook.ts";
import { disproved, unproved } from "../../../../shared/domain/proof.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { judgeTraffic } from "../../lib/network/proofs.ts";
import { Restart, restartOf, restartPlan } from "../../lib/network/restart.ts";
import { connectAttempts, isKubeProxy, serviceName } from "../../lib/network/service-paths.ts";
import { nameOf, workingNodes } from "../../lib/nodes.ts";
import { crashingContainer, stuckReason } from "../../lib/pods.ts";
import { firstReading, readingAfter, settleSettings } from "../../lib/readings.ts";
import { send } from "../../lib/traffic.ts";
import { defineFault } from "../define-fault.ts";

const Settings = settleSettings("5s").extend({
  healthPort: z.number().int().min(1).max(65_535).default(10_256),
});
type Settings = z.infer<typeof Settings>;

const Detail = z.object({
  node: z.string(),
  restart: Restart,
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

function healthOf(node: Node, pod: Pod | undefined, { healthPort }: Settings) {
  const words = pod?.spec.containers.flatMap(({ command, args }) => [...command, ...args]) ?? [];
  const [, host, port] = /--healthz-bind-address=(\S*?)(?::(\d+))?(?: |$)/.exec(words.join(" ")) ?? [];
  const address = host === "127.0.0.1" ? host : (addressOf(node) ?? "127.0.0.1");
  return proxyHealth({ node: nameOf(node), address, port: Number(port) || healthPort });
}

/** Services with a ready endpoint whose address, or one of whose endpoints, the node's rules lack. */
function* staleServices(node: string, reading = firstReading): Inquiry<ServiceRoute[]> {
  const services = (yield* readList(serviceRoutes({}))).filter(({ endpoints }) => endpoints.length > 0);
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

function* examine(node: Node, { thorough, settings }: Context<Settings>): Inquiry<Verdict<Detail>> {
  const name = nameOf(node);
  const pod = yield* proxyOn(name);
  const failing = pod && (crashingContainer(pod) || stuckReason(pod));
  if (!thorough && !failing) return skipped(`The API shows nothing wrong with kube-proxy on ${name}`);

  const check = healthOf(node, pod, settings);
  const first = yield* attempt(check);
  if (first.state !== "present") {
    if (!failing || first.state === "absent")
      return skipped(`The health of kube-proxy on ${name} cannot be read`);
    return unsure(`kube-proxy on ${name} does not run. ${first.reason}`, first.remedy, {
      cause: "kube-proxy-down",
      subject: nodeRef(node),
    });
  }
  if (first.value === "healthy") return healthy(`kube-proxy on ${name} passes its health check`);
  // Cilium and Calico's eBPF mode replace it on purpose.
  if (!pod && first.value === "refused") return notApplicable(`${name} runs no kube-proxy`);

  const warning = `The health check of kube-proxy on ${name} ${HEALTH[first.value]}.`;
  const upToDate = healthy(`The rules of ${name} have every Service that was checked`, {
    warnings: [warning],
  });
  if ((yield* staleServices(name)).length === 0) return upToDate;
  const later = readingAfter(settings.settle);
  const [health, stale] = yield* all([need(later(check)), staleServices(name, later)]);
  if (health === "healthy") return healthy(`kube-proxy on ${name} has recovered`);
  if (stale.length === 0) return upToDate;

  return fault("kube-proxy-down", {
    subject: nodeRef(node),
    summary: `kube-proxy on ${name} is ${failing ? "not running" : "not working"}, so new and changed Services fail there`,
    evidence: [
      warning,
      `At two readings, the node's rules lacked ${listOf(stale.map(serviceName))}, or all of its ready endpoints.`,
    ],
    detail: {
      node: name,
      restart: yield* restartOf(pod, "kube-proxy", name),
      stale: stale.map(({ namespace, name }) => ({ namespace, name })),
    },
  });
}

export const kubeProxyDown = defineFault({
  name: "kube-proxy-down",
  title: "kube-proxy has stopped updating a node's Service rules",
  page: "network",
  alerts: ["KubeProxyDown", "TargetDown", "DnsCacheCannotReachUpstream"],
  risk: "safe",
  layer: "services",
  explains: ["dns", "symptom"],
  settings: Settings,
  detail: Detail,
  *diagnose(context) {
    const nodes = yield* workingNodes(context.nodes);
    if (nodes.length === 0) return skipped("No node is Ready");
    return yield* all(
      nodes.map(function* (node) {
        const verdict = yield* orElse(examine(node, context), ({ reason }) => skipped(reason));
        return { about: [nameOf(node)], ...verdict };
      }),
    );
  },
  plan: ({ detail }) =>
    restartPlan(
      [detail.restart],
      ["Mend what the log of kube-proxy names, and give it a liveness probe on /livez."],
    ),
  *verify({ detail: { node, stale } }) {
    const pod = yield* proxyOn(node);
    if (!pod || !isPodReady(pod)) return disproved(`kube-proxy is not ready on ${node}`, { retryInMs: 1000 });
    const wasStale = (service: ServiceRoute) =>
      stale.some((one) => serviceName(one) === serviceName(service));
    const still = (yield* staleServices(node)).filter(wasStale);
    if (still.length === stale.length)
      return disproved(`The rules of ${node} still lack ${listOf(still.map(serviceName))}`, {
        retryInMs: 1000,
      });

    // A policy may keep the probe pod from an application, so a Service counts only if its endpoint answers.
    const services = (yield* readList(serviceRoutes({}))).filter((service) => !still.includes(service));
    const candidates = [
      ...services.filter(wasStale).slice(0, 2),
      ...services.filter(({ name }) => name === "kubernetes"),
    ];
    const results = yield* send(node, "pod", candidates.flatMap(connectAttempts));
    const reachable = results
      .filter(({ path, works }) => path === "Service endpoint TCP" && works)
      .map(({ to }) => to);
    const judged = results.filter(({ to }) => reachable.includes(to));
    if (judged.length === 0)
      return unproved(`The rules of ${node} are current, but its probe pod reaches no Service's endpoint`);
    return judgeTraffic(
      judged,
      `The rules of ${node} are current, and a pod there reaches ${listOf([...new Set(reachable)])} by Service address`,
    );
  },
});
