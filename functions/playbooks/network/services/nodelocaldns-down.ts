import { z } from "zod";
import { fault, healthy, notApplicable, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { definePlaybook, forEach } from "../../../../shared/domain/playbook.ts";
import { Restart, restartOf, restartPlan } from "../restart.ts";
import { settleSettings } from "../settle.ts";
import { subjectFor } from "../subjects.ts";
import { asPaths, type Leg, readingAfter, send } from "../survey/legs.ts";
import { survey } from "../survey/survey.ts";
import { cacheOn, loopLine, namesResolve } from "./dns-pods.ts";

const Detail = z.object({
  node: z.string(),
  restart: Restart,
  path: z.enum(["DNS cache UDP", "DNS Service UDP"]),
});
type Detail = z.infer<typeof Detail>;

// An error is an answer: the cache lives, and its upstream is at fault.
const isUnanswered = (leg: Leg | undefined) => leg?.outcome === "silent" || leg?.outcome === "refused";

export const nodelocaldnsDown = definePlaybook({
  name: "nodelocaldns-down",
  title: "A node's DNS cache does not answer",
  layer: "dns",
  explains: ["symptom"],
  settings: settleSettings("3s"),
  detail: Detail,
  *diagnose(context) {
    const found = yield* survey(context);
    if (!found.dns) return skipped("No name is looked up on this look");
    return yield* forEach([...found.pods.keys()], function* (node): Inquiry<Verdict<Detail>> {
      const legs = found.legs.filter(({ from, path }) => from === node && path.startsWith("DNS"));
      // Where pods are not pointed at the cache, it takes the Service's address on the node instead.
      const path = legs.some((leg) => leg.path === "DNS cache UDP") ? "DNS cache UDP" : "DNS Service UDP";
      const query = legs.find((leg) => leg.path === path);
      if (!query) return skipped(`No name was looked up from ${node}`);
      if (!isUnanswered(query)) return healthy(`The resolver of the pods on ${node} answers`);
      const pod = yield* cacheOn(node);
      if (!pod) return notApplicable(`${node} runs no DNS cache`);

      // A cache is just as silent while it waits for an upstream, so each of those has to answer.
      const upstreams = legs.filter((leg) => leg.check.address !== query.check.address);
      const upstreamFails = healthy(`CoreDNS does not answer ${node} reliably either`);
      if (upstreams.length === 0 || upstreams.some(({ works }) => !works)) return upstreamFails;
      if (yield* loopLine(pod)) return healthy(`The DNS cache on ${node} stops because it has found a loop`);
      const later = readingAfter(context.settings.settle);
      const [fromHost, ...controls] = yield* send(node, "host", [query, ...upstreams], later);
      if (!isUnanswered(fromHost)) return healthy(`The DNS cache on ${node} answers the node itself`);
      if (controls.some(({ works }) => !works)) return upstreamFails;

      const { address } = query.check;
      return fault<Detail>("nodelocaldns-down", {
        subject: subjectFor(context, found.nodes, [node]),
        summary: `The DNS cache on ${node} does not answer at ${address}, so its pods resolve no names`,
        evidence: [
          `${address} answers neither a pod on ${node} nor the node itself.`,
          "The DNS pods and their Service answer both.",
        ],
        paths: asPaths(legs),
        detail: { node, path, restart: yield* restartOf(pod, "DNS cache", node) },
      });
    });
  },
  plan: ({ detail }) =>
    restartPlan(
      [detail.restart],
      "Give the cache more memory (Kubespray: nodelocaldns_memory_limit), or free the port that its log names.",
    ),
  verify: ({ detail }) => namesResolve([detail.node], [detail.path]),
});
