import { calicoNodeVariable } from "../../../shared/domain/facts/calico.ts";
import {
  fileDigest,
  type ManifestObject,
  manifestGaps,
  WRAPPER,
  WRAPPER_FOLDERS,
} from "../../../shared/domain/facts/install.ts";
import { isControlPlane } from "../../../shared/domain/facts/nodes.ts";
import { daemonSetRef, podRef } from "../../../shared/domain/facts/workloads.ts";
import { all, attempt, type Inquiry, need, orElse } from "../../../shared/domain/inquiry.ts";
import { describeSubject } from "../../../shared/domain/target.ts";
import { listOf, sentence } from "../../../shared/domain/text.ts";
import { blockingContainer } from "../cni/agents.ts";
import { nameOf } from "../cni/nodes.ts";
import { type Detail, NUDGE, type Settings } from "./detail.ts";
import type { HostLook } from "./files.ts";
import { isShortOfPods } from "./laggards.ts";
import type { Part } from "./parts.ts";
import { awaitsController, stuckLaggards, type Unfinished } from "./survey.ts";

const MOST_RESTARTS = 20;

type Cure = Partial<Omit<Detail, "state" | "version">>;

function revive(survey: Unfinished, needsMetAt: number, nudges: boolean): Cure {
  const { set } = survey;
  const stuck = stuckLaggards(survey, needsMetAt);
  if (set && stuck.length > MOST_RESTARTS) {
    const { namespace, name } = set.metadata;
    return {
      advice: [
        `${stuck.length} pods are stuck. Replace them:\n  kubectl -n ${namespace} rollout restart daemonset/${name}`,
      ],
    };
  }
  return {
    restart: stuck.flatMap(({ node, pod }) => (pod ? { pod: podRef(pod), node: nameOf(node) } : [])),
    nudge:
      set && nudges ? { set: daemonSetRef(set), from: set.metadata.annotations[NUDGE] ?? null } : undefined,
  };
}

function supplies(objects: ManifestObject[], { suppliedBy = [] }: Part): boolean {
  const names = objects.flatMap(({ object: { kind, name } }) => [
    kind,
    `${kind}/${name}`,
    `${kind}/${name.split(".")[0]}`,
  ]);
  return suppliedBy.every((wanted) => names.includes(wanted));
}

function* fromManifest(survey: Unfinished, file: string, hasWrapper: boolean): Inquiry<Cure> {
  const gaps = yield* attempt(manifestGaps({ file }));
  if (gaps.state !== "present")
    return { advice: gaps.state === "failed" ? [`${sentence(gaps.reason)} ${gaps.remedy}`] : [] };
  const { version, missing, leftOut } = gaps.value;
  const decline = (why: string) => ({ advice: [`Nothing is taken from ${file}: ${why}.`] });
  if (survey.version && version !== survey.version) {
    return decline(
      `it is for Calico ${version ?? "of an unknown version"}, and the cluster has ${survey.version}`,
    );
  }
  const secrets = leftOut.filter((name) => name.startsWith("Secret"));
  if (secrets.length > 0) return decline(`it holds ${listOf(secrets)}, and kubemend handles no Secrets`);

  // Calico's own manifests leave the pool to calico-node. Under Kubespray that would make one with no tunnel.
  const { set } = survey;
  const kubespray = hasWrapper || (set && calicoNodeVariable(set, "CLUSTER_TYPE")?.includes("kubespray"));
  const isNeeded = (part: Part) => {
    if (part.suppliedBy?.includes("IPPool")) return Boolean(kubespray);
    // Without a DaemonSet, the names of the other parts were only a guess.
    return Boolean(set) || /^(CRDs|DaemonSet)/.test(part.name);
  };
  const uncovered = survey.unmet.filter((part) => isNeeded(part) && !supplies(missing, part));
  if (uncovered.length > 0) return decline(`it does not supply ${listOf(uncovered.map(({ name }) => name))}`);
  if (missing.length === 0) return decline("the cluster has all of its objects");

  const revival = revive(survey, Number.POSITIVE_INFINITY, set !== undefined && isShortOfPods(set));
  return { create: missing, unmatched: !survey.version, ...revival };
}

/** Kubespray asks the wrapper on a control-plane host, and it fails while ClusterInformation is a 404. */
function* staleWrappers(
  { nodes, hasInformation }: Unfinished,
  looks: HostLook[],
): Inquiry<Detail["wrappers"]> {
  if (hasInformation) return [];
  const controlPlane = nodes.filter(isControlPlane).map(nameOf);
  const hosts = controlPlane.length > 0 ? looks.filter(({ host }) => controlPlane.includes(host)) : looks;
  function* identify(node: string, folder: (typeof WRAPPER_FOLDERS)[number]): Inquiry<Detail["wrappers"]> {
    return [
      { node, folder, sha256: yield* need(fileDigest({ place: { node }, path: `${folder}/${WRAPPER}` })) },
    ];
  }
  const found = hosts.flatMap(({ host, found }) =>
    WRAPPER_FOLDERS.filter((folder) => found.some(({ path }) => path === `${folder}/${WRAPPER}`)).map(
      (folder) => orElse(identify(host, folder), () => []),
    ),
  );
  return (yield* all(found)).flat();
}

function logCommand({ laggards }: Unfinished): string[] {
  const pod = laggards.find((laggard) => laggard.pod)?.pod;
  const container = pod && blockingContainer(pod);
  if (!pod || !container) return [];
  const { namespace, name } = pod.metadata;
  const command =
    container.restartCount > 0 ? `logs ${name} -c ${container.name} --previous` : `describe pod ${name}`;
  return [`See why ${describeSubject(podRef(pod))} does not start:\n  kubectl -n ${namespace} ${command}`];
}

export const finishesInstall = ({ create = [], restart = [], nudge }: Cure): boolean =>
  create.length > 0 || restart.length > 0 || nudge !== undefined;

/** The smallest thing that finishes the install; or else what at least clears the installer's way. */
export function* findCure(survey: Unfinished, looks: HostLook[], { manifestFile }: Settings): Inquiry<Cure> {
  const needsMet = survey.unmet.length === 0;
  const hasWrapper = looks.some(({ found }) => found.some(({ path }) => path.endsWith(WRAPPER)));
  let cure: Cure = {};
  if (needsMet) cure = revive(survey, survey.needsChangedAt, awaitsController(survey));
  else if (manifestFile) cure = yield* fromManifest(survey, manifestFile, hasWrapper);
  if (finishesInstall(cure)) return cure;
  return {
    advice: [...(cure.advice ?? []), ...(needsMet ? logCommand(survey) : [])],
    wrappers: needsMet ? [] : yield* staleWrappers(survey, looks),
  };
}
