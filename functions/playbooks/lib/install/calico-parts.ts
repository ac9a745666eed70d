import { absent } from "../../../../shared/domain/evidence.ts";
import {
  type ClusterInformation,
  calicoNodeVariable,
  type IpPool,
  isCanal,
} from "../../../../shared/domain/facts/calico.ts";
import {
  accountGrants,
  changedAt,
  NEEDED_CALICO_KINDS,
  objectStamp,
} from "../../../../shared/domain/facts/install.ts";
import type { DaemonSet } from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, read, readList } from "../../../../shared/domain/inquiry.ts";
import { count, listOf } from "../../../../shared/domain/text.ts";

/** One row of the install. */
export interface Part {
  name: string;
  state: "present" | "missing" | "unknown";
  note?: string;
  /** In epoch milliseconds. */
  changedAt?: number;
  /** Objects from a manifest that would supply it, all of which it takes: "Kind" or "Kind/name". */
  suppliedBy?: string[];
}

export const isMissing = ({ state }: Part): boolean => state === "missing";
export const latestOf = (parts: Part[]): number => Math.max(0, ...parts.map((part) => part.changedAt ?? 0));

export function tableOf(parts: Part[]) {
  return {
    columns: ["Part", "State", "Note"],
    rows: parts.map(({ name, state, note = "" }) => [name, state, note]),
  };
}

export function crdPart(crds: { served: string[]; changedAt: number } | undefined): Part {
  const lacking = NEEDED_CALICO_KINDS.filter((plural) => !crds?.served.includes(plural));
  const found = { name: "CRDs", changedAt: crds?.changedAt };
  if (crds && lacking.length === 0)
    return { ...found, state: "present", note: count(crds.served.length, "kind") };
  return {
    ...found,
    state: "missing",
    note: crds && `no ${listOf(lacking, lacking.length)}`,
    suppliedBy: lacking.map((plural) => `CustomResourceDefinition/${plural}`),
  };
}

/** Where Calico only enforces policy, or an operator owns the pools, there need be none. */
export function needsPool(set: DaemonSet | undefined): boolean {
  if (!set) return true;
  const is = (variable: string, value: string) => calicoNodeVariable(set, variable) === value;
  return !isCanal(set) && !is("CALICO_NETWORKING_BACKEND", "none") && !is("NO_DEFAULT_POOLS", "true");
}

export function poolPart(pools: IpPool[]): Part {
  if (pools.length === 0) return { name: "IP pool", state: "missing", suppliedBy: ["IPPool"] };
  return {
    name: "IP pool",
    state: "present",
    note: listOf(pools.map(({ metadata, spec }) => `${metadata.name} ${spec.cidr}`)),
    changedAt: Math.max(...pools.map(({ metadata }) => changedAt(metadata))),
  };
}

export function daemonSetPart(set: DaemonSet | undefined): Part {
  if (!set) return { name: "DaemonSet calico-node", state: "missing", suppliedBy: ["DaemonSet"] };
  const { metadata, status } = set;
  const note = `${status.numberAvailable} of ${count(status.desiredNumberScheduled, "pod")} available`;
  return { name: `DaemonSet ${metadata.name}`, state: "present", note, changedAt: changedAt(metadata) };
}

/** Other programs create the object too. Only calico-node writes a version into it. */
export function informationPart(information: ClusterInformation | undefined): Part {
  const name = "ClusterInformation default";
  if (!information) return { name, state: "missing" };
  const version = information.spec.calicoVersion;
  const found = { name, changedAt: changedAt(information.metadata) };
  if (version) return { ...found, state: "present", note: version };
  return {
    ...found,
    state: "missing",
    note: "it exists, but has no calicoVersion: calico-node has never started",
  };
}

function* corePart(kind: string, namespace: string, name: string): Inquiry<Part> {
  const stamp = yield* read(
    objectStamp({ apiVersion: "v1", kind, plural: `${kind.toLowerCase()}s`, namespace, name }),
  );
  if (stamp === absent) return { name: `${kind} ${name}`, state: "missing", suppliedBy: [`${kind}/${name}`] };
  return { name: `${kind} ${name}`, state: "present", ...stamp };
}

function* rbacPart(namespace: string, name: string): Inquiry<Part> {
  const grants = yield* readList(accountGrants({ namespace, name }));
  const good = grants.find(({ readsCalico }) => readsCalico);
  const found = { name: "RBAC", changedAt: Math.max(0, ...grants.map((grant) => grant.changedAt)) };
  if (good) return { ...found, state: "present", note: `ClusterRole ${good.role}, through ${good.binding}` };
  const dangling = grants.find(({ roleExists }) => !roleExists);
  return {
    ...found,
    state: "missing",
    note: dangling
      ? `ClusterRoleBinding ${dangling.binding} names ClusterRole ${dangling.role}, which does not exist`
      : `no ClusterRoleBinding lets ${name} read Calico's objects`,
    suppliedBy: [dangling ? `ClusterRole/${dangling.role}` : "ClusterRoleBinding"],
  };
}

function configMapsOf({ spec }: DaemonSet): string[] {
  const { containers, initContainers, volumes } = spec.template.spec;
  const sources = [
    ...volumes.map(({ configMap }) => configMap),
    ...[...initContainers, ...containers].flatMap(({ env, envFrom }) => [
      ...env.map(({ valueFrom }) => valueFrom?.configMapKeyRef),
      ...envFrom.map(({ configMapRef }) => configMapRef),
    ]),
  ];
  return [...new Set(sources.flatMap((source) => (source && !source.optional ? source.name : [])))];
}

/** What the DaemonSet refers to. Without one, the names that most installers use. */
export function* supportingParts(set: DaemonSet | undefined): Inquiry<Part[]> {
  const namespace = set?.metadata.namespace ?? "kube-system";
  const account = set ? (set.spec.template.spec.serviceAccountName ?? "default") : "calico-node";
  return yield* all([
    ...(set ? configMapsOf(set) : ["calico-config"]).map((name) => corePart("ConfigMap", namespace, name)),
    corePart("ServiceAccount", namespace, account),
    rbacPart(namespace, account),
  ]);
}
