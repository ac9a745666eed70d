import { z } from "zod";
import { BRIDGE_NF, networkSysctls, sysctlName } from "../../../../shared/domain/facts/kernel.ts";
import { ServiceRoute, serviceRoutes } from "../../../../shared/domain/facts/services.ts";
import { fault, healthy, notApplicable, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { type Inquiry, need, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { definePlaybook, forEach } from "../../../../shared/domain/playbook.ts";
import { disproved, proved, unproved } from "../../../../shared/domain/proof.ts";
import { setSysctl } from "../../../../shared/domain/steps/host-network.ts";
import { findCni } from "../overlay/records.ts";
import { deviceTowards } from "../overlay/tunnel-route.ts";
import { subjectFor } from "../subjects.ts";
import { allWork, asPaths, type Leg, send } from "../survey/legs.ts";
import { connectAttempts, serviceName } from "../survey/service-paths.ts";
import { type Survey, survey } from "../survey/survey.ts";
import { describeSource, keepAtOne, Source, sourceOf } from "./sysctl-repair.ts";

const Detail = z.object({ node: z.string(), loaded: z.boolean(), service: ServiceRoute, source: Source });
type Detail = z.infer<typeof Detail>;

/** Only a connection that is sent to the local endpoint fails, so there are enough for one of them to be. */
function* tryService(
  node: string,
  service: ServiceRoute,
): Inquiry<{ legs: Leg[]; lost: number; tried: number }> {
  const local = service.endpoints.filter((endpoint) => endpoint.node === node);
  const [toService, control] = connectAttempts({ ...service, endpoints: local });
  if (!toService || !control) return { legs: [], lost: 0, tried: 0 };
  const tried = local.length === service.endpoints.length ? 2 : Math.min(40, 8 * service.endpoints.length);
  const legs = yield* send(node, "pod", [control, ...Array.from({ length: tried }, () => toService)]);
  const lost = legs.filter(({ path, outcome }) => path === "Service TCP" && outcome !== "ok").length;
  return { legs, lost, tried };
}

/** A Service with a pod on the node's bridge: DNS if it has one, else the one with the fewest endpoints. */
function* serviceBehind(node: string, bridge: string, { dns }: Survey): Inquiry<ServiceRoute | undefined> {
  const local = (service: ServiceRoute) => service.endpoints.find((endpoint) => endpoint.node === node);
  const candidates = dns && local(dns) ? [dns] : yield* readList(serviceRoutes({}));
  for (const service of candidates.toSorted((a, b) => a.endpoints.length - b.endpoints.length)) {
    if (service.port && (yield* deviceTowards(node, local(service)?.address))?.ifname === bridge)
      return service;
  }
  return undefined;
}

export const bridgeNfOff = definePlaybook({
  name: "bridge-nf-off",
  title: "Bridged traffic bypasses iptables, so a Service fails within one node",
  layer: "host",
  explains: ["symptom"],
  settings: z.strictObject({}),
  detail: Detail,
  *diagnose(scene) {
    if (!scene.thorough) return skipped("No traffic is sent on this look");
    const cni = yield* orElse(findCni(), () => undefined);
    if (cni && cni.name !== "Flannel") return notApplicable(`${cni.name} attaches pods to no bridge`);
    const found = yield* survey(scene);
    if (found.pods.size === 0) return skipped("No node has a probe pod");

    function* examine(node: string): Inquiry<Verdict<Detail>> {
      const value = (yield* need(networkSysctls({ node })))[BRIDGE_NF];
      if (value === 1) return healthy(`Bridged traffic on ${node} passes through iptables`);
      const bridge = yield* deviceTowards(node, found.pods.get(node)?.address);
      if (bridge?.linkinfo?.info_kind !== "bridge")
        return notApplicable(`Pods on ${node} are attached to no bridge`);

      const setting = `${sysctlName(BRIDGE_NF)} is ${value ?? "missing"} on ${node}`;
      const service = yield* serviceBehind(node, bridge.ifname, found);
      const { legs, lost, tried } = service
        ? yield* tryService(node, service)
        : { legs: [], lost: 0, tried: 0 };
      if (!service || lost < 2 || !allWork(legs, "Service endpoint TCP")) {
        const warnings = [`${setting}. A Service can fail for a client on the same node as its endpoint.`];
        return healthy(`No Service was seen to fail within ${node}`, { warnings });
      }
      const source = yield* sourceOf(node, BRIDGE_NF);
      return fault("bridge-nf-off", {
        subject: subjectFor(scene, found.nodes, [node]),
        summary: `Services fail between pods on ${node}: ${sysctlName(BRIDGE_NF)} is ${value ?? "missing"}`,
        evidence: [
          `Pods on ${node} are attached to the bridge ${bridge.ifname}.`,
          `${lost} of ${tried} connections to ${serviceName(service)} were lost, and its endpoint on ${node} answers directly.`,
          ...describeSource(BRIDGE_NF, source),
        ],
        detail: { node, loaded: value !== undefined, service, source },
      });
    }
    return yield* forEach([...found.pods.keys()], (node) =>
      orElse(examine(node), ({ reason }) => skipped(reason)),
    );
  },
  plan: ({ detail: { node, loaded, source } }) => ({
    steps: [
      setSysctl({
        node,
        key: BRIDGE_NF,
        to: 1,
        ...(loaded ? { from: 0 } : { from: null, module: "br_netfilter" }),
      }),
    ],
    risk: "safe",
    // The module starts with the key at 1, so only a file or a missing module brings the fault back at boot.
    ends: loaded && source?.value !== 0 ? "repaired" : "mitigated",
    permanentFix: `List br_netfilter in /etc/modules-load.d. ${keepAtOne(node, BRIDGE_NF, source)}`,
  }),
  *verify({ detail: { node, service } }) {
    const at = { namespace: service.namespace, fieldSelector: `metadata.name=${service.name}` };
    const [current = service] = yield* readList(serviceRoutes(at));
    const { legs, lost, tried } = yield* tryService(node, current);
    if (tried === 0) return unproved(`${serviceName(service)} has no endpoint on ${node} any more`);
    const paths = asPaths(legs.slice(0, 2));
    return lost > 0
      ? disproved(`${lost} of ${tried} connections to ${serviceName(service)} from ${node} are still lost`, {
          paths,
        })
      : proved(`All ${tried} connections to ${serviceName(service)} from a pod on ${node} succeed`, {
          paths,
        });
  },
});
