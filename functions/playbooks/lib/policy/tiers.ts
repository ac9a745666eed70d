import type { CalicoRule, Tier } from "../../../../shared/domain/facts/network-policy.ts";
import type { Workload } from "./endpoint.ts";
import { allOf, isDoubt, type Match } from "./match.ts";
import { appliesTo, type Direction, type Policy, type PolicyName } from "./policy.ts";
import { matchesRule, type Packet } from "./rule.ts";

export interface Denial {
  policies: PolicyName[];
  /** Without one, the policies select the pod, and none of their rules allows the flow. */
  rule?: { index: number; spec: CalicoRule };
  tier: string;
}

/** All that may happen to a packet. Where both are possible, `doubt` says what could not be told. */
interface Fates {
  mayPass: boolean;
  denial?: Denial;
  doubt?: string;
}

export interface Crossing {
  packet: Packet;
  direction: Direction;
  /** The pod that the packet leaves or enters. */
  workload: Workload;
}

const DEFAULT_TIER: Tier = { metadata: { name: "default" }, spec: { order: 1_000_000 } };

const tierOf = ({ spec }: Policy) => spec.tier || DEFAULT_TIER.metadata.name;
const ascending = <T extends string | number>(a: T, b: T) => Number(a > b) - Number(a < b);
const byOrder = (a: Pick<Tier, "spec">, b: Pick<Tier, "spec">) =>
  ascending(a.spec.order ?? Infinity, b.spec.order ?? Infinity);

/** Follows Felix's policy_sorter.go and the manual's page on tiers. A rule in doubt is followed both ways. */
function walk(sorted: Policy[], tiers: Tier[], { packet, direction, workload }: Crossing): Fates {
  const fates: Fates = { mayPass: false };
  const note = (match: Match) => {
    if (isDoubt(match)) fates.doubt ??= match.doubt;
  };

  /** Whether the packet may go on to the next tier. */
  function cross({ metadata: { name: tier }, spec: { defaultAction } }: Tier): boolean {
    const selecting = sorted
      .filter((policy) => tierOf(policy) === tier)
      .map((policy) => ({ ...policy, applies: appliesTo(policy, workload, direction) }))
      .filter(({ applies }) => applies !== false);
    let passed = false;
    for (const { id, spec, applies } of selecting) {
      for (const [index, rule] of (spec[direction] ?? []).entries()) {
        const match = allOf([applies, matchesRule(rule, packet, id.namespace)]);
        const action = rule.action?.toLowerCase();
        if (match === false || action === "log") continue;
        note(match);
        if (action === "allow") fates.mayPass = true;
        else if (action === "pass") passed = true;
        else fates.denial ??= { policies: [id], rule: { index, spec: rule }, tier };
        if (match === true) return passed;
      }
    }
    if (selecting.length === 0 || defaultAction === "Pass") return true;
    const certain = selecting.filter(({ applies }) => applies === true);
    fates.denial ??= { policies: (certain.length > 0 ? certain : selecting).map(({ id }) => id), tier };
    if (certain.length > 0) return passed;
    for (const { applies } of selecting) note(applies);
    return true;
  }

  // After the last tier comes the namespace's profile, which allows everything.
  if (tiers.every(cross)) fates.mayPass = true;
  return fates;
}

export function fatesOf(policies: Policy[], knownTiers: Tier[], crossing: Crossing): Fates {
  const tiers = knownTiers.some(({ metadata }) => metadata.name === DEFAULT_TIER.metadata.name)
    ? knownTiers
    : [...knownTiers, DEFAULT_TIER];
  const relevant = policies.filter((policy) => appliesTo(policy, crossing.workload, crossing.direction));
  const stray = relevant.find((policy) => !tiers.some(({ metadata }) => metadata.name === tierOf(policy)));
  if (stray) {
    const doubt = `The tier ${tierOf(stray)} could not be read`;
    return { mayPass: true, denial: { policies: [stray.id], tier: tierOf(stray) }, doubt };
  }

  const inOrder = tiers.toSorted((a, b) => byOrder(a, b) || ascending(a.metadata.name, b.metadata.name));
  // Felix breaks a tie by an internal name, whose form depends on the kind. So each kind gets to go first.
  const walks = [...new Set(relevant.map(({ id }) => id.kind))].map((first) => {
    const rank = ({ id }: Policy) => `${id.kind === first ? "" : id.kind} ${id.name}`;
    const sorted = relevant.toSorted((a, b) => byOrder(a, b) || ascending(rank(a), rank(b)));
    return walk(sorted, inOrder, crossing);
  });
  return {
    mayPass: walks.length === 0 || walks.some(({ mayPass }) => mayPass),
    denial: walks.find(({ denial }) => denial)?.denial,
    doubt:
      walks.find(({ doubt }) => doubt)?.doubt ??
      "Policies of different kinds have the same order, and disagree",
  };
}
