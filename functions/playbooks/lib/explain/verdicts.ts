import { z } from "zod";
import { Advice } from "../../../../shared/domain/advice.ts";
import { nodes } from "../../../../shared/domain/facts/nodes.ts";
import { type Fault, fault } from "../../../../shared/domain/finding.ts";
import { type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import { canonicalJson } from "../../../../shared/domain/json.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { type Proof, unproved } from "../../../../shared/domain/proof.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import type { Drop } from "../../../../shared/domain/trace.ts";
import { subjectFor } from "../nodes.ts";
import type { Remediation } from "../remediation.ts";
import { asPaths, isBetweenPods } from "../traffic.ts";
import {
  closedZones,
  FirewalldRepair,
  firewalldPlan,
  firewalldProof,
  isClosedZone,
  repairOf,
} from "./firewalld.ts";
import type { ProbeSetup, Traced } from "./flows.ts";

export const TracedDetail = z.object({ hints: Advice, firewalld: FirewalldRepair.optional() });
export type TracedDetail = z.infer<typeof TracedDetail>;

export const TRACED_CAUSES = {
  "packet-dropped": {
    title: "A trace shows the rule, route or setting that drops the traffic",
    risk: "escalate",
  },
  "firewalld-blocks": { title: "A zone of firewalld does not admit the cluster's traffic", risk: "approve" },
} as const;

const unique = <T>(items: T[]): T[] => [...new Set(items)];
const nodesOf = (drops: Drop[]) => unique(drops.flatMap(({ node }) => node ?? [])).sort();
const withoutStop = (text: string) => text.replace(/\.$/, "");

export const describeDrop = ({ summary, rule }: Drop): string =>
  rule ? `${summary} It reads: ${rule}` : summary;

/** Nodes fail alike if only the addresses in their rules differ. */
function dropSignature(drop: Drop): string {
  const { mechanism, owner, rule, packet } = drop;
  const shape = rule?.replace(/[\da-f]*[.:][\da-f.:]+/g, "");
  return isClosedZone(drop) ? "closed zone" : [mechanism, owner, shape, packet?.tunnel].join();
}

/** A command may name a rule by its handle, which holds on one node only. */
function curesOf(drops: Drop[]): Advice {
  const distinct = [...new Map(drops.map((drop) => [canonicalJson(drop.cure), drop])).values()];
  const commands = ({ cure }: Drop) => canonicalJson(cure.filter((part) => typeof part !== "string"));
  const [first, ...others] = distinct;
  const more = nodesOf(others).filter((node) => node !== first?.node);
  const isAlike =
    first && more.length === others.length && others.every((one) => commands(one) === commands(first));
  if (!isAlike || more.length === 0) return distinct.flatMap(({ cure }) => cure);
  return [...first.cure, `Do the same on ${listOf(more, 10)}.`];
}

function closedSummary(drops: Drop[]): string {
  const ports = drops.flatMap(({ packet, closedZone }) =>
    packet && closedZone?.hook === "input"
      ? `${packet.protocol.toUpperCase()}${packet.port ? ` ${packet.port}` : ""}${packet.tunnel ? " (the tunnel)" : ""}`
      : [],
  );
  const forwards = drops.some(({ closedZone }) => closedZone?.hook === "forward");
  const what = [...unique(ports).sort(), ...(forwards ? ["the pods' forwarded traffic"] : [])];
  return `firewalld on ${listOf(nodesOf(drops))} does not admit ${listOf(what)}`;
}

function* faultOf(input: DiagnosisInput, setup: ProbeSetup, alike: Traced[]): Inquiry<Fault<TracedDetail>[]> {
  const trace = alike[0]?.trace;
  if (!trace?.drop) return [];
  const isZone = isClosedZone(trace.drop);
  const zones = isZone ? yield* closedZones(alike, setup) : [];
  const drops = isZone ? zones : alike.flatMap((one) => one.trace.drop ?? []);
  const behind = alike.flatMap((one) => one.trace.behind).filter((drop) => !drops.includes(drop));
  const [suspects, places] = [unique(alike.map(({ suspect }) => suspect)), nodesOf(drops)];
  const about = unique([...suspects, ...places]).sort();
  const repair = isZone ? yield* repairOf(zones, alike) : undefined;
  const others = places.filter((node) => node !== trace.drop?.node);
  const also = others.length > 0 ? `. The same happens on ${listOf(others)}` : "";
  const cures = [...curesOf(drops), ...curesOf(behind)];
  const tried = setup.survey.everyResult.filter(
    (result) => isBetweenPods(result) && (about.includes(result.from) || about.includes(result.to)),
  );
  return [
    fault(isZone ? "firewalld-blocks" : "packet-dropped", {
      subject: subjectFor(input, yield* readList(nodes()), places.length > 0 ? places : suspects),
      summary: isZone ? closedSummary(drops) : `${withoutStop(trace.drop.summary)}${also}`,
      about,
      evidence: unique([
        ...drops.map(describeDrop),
        ...behind.map((drop) => `Behind it: ${describeDrop(drop)}`),
        ...trace.notes,
      ]),
      trace,
      paths: asPaths(tried),
      detail:
        typeof repair === "object"
          ? { hints: curesOf(behind), firewalld: repair }
          : { hints: repair ? [repair, ...cures] : cures },
    }),
  ];
}

/** One fault for each kind of drop that these traces show. What a policy denies is no fault of the network. */
export function* faultsOf(
  input: DiagnosisInput,
  setup: ProbeSetup,
  traces: Traced[],
): Inquiry<Fault<TracedDetail>[]> {
  const kinds = new Map<string, Traced[]>();
  const placeOf = ({ trace }: Traced) => trace.drop?.node ?? "";
  for (const one of traces.toSorted((a, b) => placeOf(a).localeCompare(placeOf(b)))) {
    const { drop } = one.trace;
    if (drop && drop.mechanism !== "policy")
      kinds.set(dropSignature(drop), [...(kinds.get(dropSignature(drop)) ?? []), one]);
  }
  const faults: Fault<TracedDetail>[] = [];
  for (const alike of kinds.values()) faults.push(...(yield* faultOf(input, setup, alike)));
  return faults;
}

/** What traces that name nothing can add to a finding: how far the packet got, and how to look further. */
export function unnamed(traces: Traced[]) {
  const trace = (traces.find((one) => one.trace.result === "unsure") ?? traces[0])?.trace;
  const [gap] = trace?.unseen ?? [];
  const passed = `When it was traced, this flow got through: ${trace?.flow}.`;
  return {
    notes: trace && trace.hops.length > 0 ? { trace } : {},
    evidence: gap ? [gap.summary] : trace?.result === "delivered" ? [passed] : [],
    advice: gap?.advice ?? [],
  };
}

export function tracedPlan({ hints, firewalld }: TracedDetail): Remediation {
  const repair = firewalld && firewalldPlan(firewalld);
  return {
    ...repair,
    instructions: [...(repair?.instructions ?? []), ...hints],
    permanentFix: [
      "Make the same change in whatever sets the nodes or their network up, or the fault may return.",
    ],
  };
}

export function* tracedProof(detail: TracedDetail | undefined): Inquiry<Proof> {
  return detail?.firewalld ? yield* firewalldProof(detail.firewalld) : unproved("Nothing was changed");
}
