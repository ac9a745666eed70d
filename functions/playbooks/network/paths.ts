import { z } from "zod";
import { networkPolicies } from "../../../shared/domain/facts/services.ts";
import { fault, healthy, type NoFault, skipped, type Verdict } from "../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse, readList } from "../../../shared/domain/inquiry.ts";
import { type DiagnosisInput, definePlaybook, unsureFor } from "../../../shared/domain/playbook.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { subjectFor } from "./subjects.ts";
import { allFail, asPaths, isPodLeg, type Leg, readingAfter, send } from "./survey/legs.ts";
import { nodePaths } from "./survey/node-paths.ts";
import { blamed, describePairs, isBroken, isDead, pairsOf } from "./survey/pairs.ts";
import { type Survey, survey } from "./survey/survey.ts";

const Detail = z.object({ hints: z.array(z.string()) });
type Detail = z.infer<typeof Detail>;

/** A Service whose endpoint is out of reach too says nothing about Services. A policy may well intend that. */
function withoutInconclusive(legs: Leg[]): { legs: Leg[]; unchecked: string[] } {
  const noControl = legs.filter(({ path, works }) => path === "Service endpoint TCP" && !works);
  const inconclusive = (leg: Leg) =>
    leg.path.startsWith("Service") && !leg.works && noControl.some(({ from }) => from === leg.from);
  const nodes = legs.filter((leg) => leg.path === "Service TCP" && inconclusive(leg)).map(({ from }) => from);
  return {
    legs: legs.filter((leg) => !inconclusive(leg)),
    unchecked:
      nodes.length > 0
        ? [`Services: pods on ${listOf(nodes)} do not reach the API server's own address either.`]
        : [],
  };
}

/** A busy node can starve a process for seconds. Pings are answered by the kernel, and need no second try. */
function* confirmed(legs: Leg[]): Inquiry<Leg[]> {
  if (allFail(legs, "pod ICMP") || allFail(legs, "pod ICMP, full size")) return legs;
  const failing = legs.filter(({ works }) => !works);
  const retry = (node: string) => {
    const own = failing.filter(({ from }) => from === node);
    return orElse(send(node, "pod", own, readingAfter(0)), () => own);
  };
  const second = (yield* all([...new Set(failing.map(({ from }) => from))].map(retry))).flat();
  return legs.map((leg): Leg => {
    const works = second.some(({ from, check, works }) => works && from === leg.from && check === leg.check);
    return works ? { ...leg, works, outcome: "retried" } : leg;
  });
}

const FAILED_AS: Partial<Record<Leg["outcome"], string>> = {
  refused: " (refused)",
  "no-such-name": " (no such name)",
  "server-error": " (server error)",
};

function tableOf(legs: Leg[]) {
  const rows = [...new Set(legs.map(({ path }) => path))].map((path) => {
    const tried = legs.filter((leg) => leg.path === path);
    const failing = tried.filter(({ works }) => !works);
    const where = failing.map(({ from, to, outcome }) => `${from} → ${to}${FAILED_AS[outcome] ?? ""}`);
    return [path, `${tried.length - failing.length} of ${tried.length}`, where.join(", ")];
  });
  return { columns: ["Path", "Works", "Fails"], rows };
}

function hintsFor(legs: Leg[]): string[] {
  const pairs = pairsOf({ legs }).filter(isBroken);
  if (pairs.length === 0) {
    return allFail(legs, "Service TCP")
      ? [
          "Endpoints answer and their Service does not: look at the log and the rules of kube-proxy, or its replacement.",
        ]
      : ["Addresses work and names do not: look at the Corefile, and at the logs of the DNS pods."];
  }
  if (allFail(legs, "node ICMP", "node TCP")) {
    return ["The nodes do not reach each other either: look at the network between them first."];
  }
  if (pairs.some(isDead)) {
    return [
      "Look for a rule that drops forwarded packets, in both backends: nft list ruleset; iptables-legacy-save -c",
      "Then capture on both nodes while one pod pings the other: tcpdump -eni any icmp",
    ];
  }
  return allFail(legs, "pod TCP") || allFail(legs, "pod UDP") || allFail(legs, "pod ICMP")
    ? ["Only some protocols fail: look at network policies, host firewalls and checksum offload on the NICs."]
    : ["Only large packets fail: compare the MTU of the pods, the tunnel, the NICs and the switches."];
}

function* brokenTraffic(
  scene: DiagnosisInput,
  found: Survey,
  legs: Leg[],
  warnings: string[],
): Inquiry<Verdict<Detail>> {
  const pairs = pairsOf({ legs }).filter(isBroken);
  const failing = legs.filter(({ works }) => !works);
  const [between, policies] = yield* all([
    nodePaths(pairs.length > 0 ? found : { ...found, nodes: [] }),
    orElse(readList(networkPolicies()), () => []),
  ]);
  const senders = [...new Set(failing.map(({ from }) => from))];
  const about = pairs.length > 0 ? blamed(pairs) : senders;
  const kinds = [
    ...new Set(failing.filter((leg) => isPodLeg(leg) === pairs.length > 0).map(({ path }) => path)),
  ];
  const summary =
    pairs.length === 0
      ? `${listOf(kinds)} from pods on ${listOf(senders)} ${kinds.length > 1 ? "fail" : "fails"}`
      : `${pairs.every(isDead) ? "No pod traffic passes" : `Some pod traffic fails (${kinds.join("; ").replaceAll("pod ", "")})`}: ${describePairs(pairs)}`;
  const tried = [...between, ...legs];
  return fault("traffic-broken", {
    subject: subjectFor(scene, found.nodes, about),
    summary,
    about,
    detail: { hints: hintsFor(tried) },
    table: tableOf(tried),
    paths: asPaths(tried),
    warnings: [
      ...warnings,
      ...(policies.length > 0 ? [`These may stop the probe pods by design: ${listOf(policies)}.`] : []),
    ],
  });
}

function workingTraffic(legs: Leg[], warnings: string[]): NoFault {
  const about = [...new Set(legs.map(({ from }) => from))];
  const tried = (prefix: string, name: string) =>
    legs.some(({ path }) => path.startsWith(prefix)) ? [name] : [];
  const reached = [...tried("pod ", "each other"), ...tried("Service", "Services"), ...tried("DNS", "DNS")];
  const lossy = legs.filter(({ outcome, path }) => outcome === "retried" && !path.endsWith("full size"));
  const losses = lossy.map(({ from, to, path }) => `${path} from ${from} to ${to}`);
  return healthy(`Pods on ${listOf(about)} reach ${listOf(reached)}`, {
    about,
    table: tableOf(legs),
    paths: asPaths(legs),
    warnings: [
      ...warnings,
      ...(losses.length > 0 ? [`Passed only when tried again: ${listOf(losses, 3)}.`] : []),
    ],
  });
}

/** The catch-all. Every cause of broken traffic explains it, so it leads only when none of them is found. */
export const paths = definePlaybook({
  name: "paths",
  title: "Which paths carry traffic and which do not, on any CNI",
  layer: "symptom",
  settings: z.strictObject({}),
  detail: Detail,
  *diagnose(scene) {
    const found = yield* survey(scene);
    const lacks = [...found.lacks].map(([node, lack]) => ({ ...unsureFor(lack), about: [node] }));
    const { legs: first, unchecked } = withoutInconclusive(found.legs);
    const alone = found.pods.size === 1 ? ["Pod to pod: only one node has a probe pod."] : [];
    const warnings = [...alone, ...found.unchecked, ...unchecked].map((what) => `Not checked. ${what}`);
    if (first.length === 0) {
      const why = scene.thorough
        ? "There is no path between Ready nodes to try"
        : "No traffic is sent on this look";
      return lacks.length > 0 ? lacks : skipped(why, { warnings });
    }
    const legs = yield* confirmed(first);
    if (legs.every(({ works }) => works)) return [...lacks, workingTraffic(legs, warnings)];
    return [yield* brokenTraffic(scene, found, legs, warnings), ...lacks];
  },
  plan: ({ detail }) => ({
    instructions: ["No known cause fits the evidence, so nothing was changed.", ...detail.hints],
    permanentFix:
      "Once the cause is known, describe it in a runbook of your own, so that it is recognised next time.",
  }),
});
