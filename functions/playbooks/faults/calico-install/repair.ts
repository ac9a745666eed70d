import { type Advice, code } from "../../../../shared/domain/advice.ts";
import {
  fileDigest,
  type ManifestObject,
  manifestGaps,
  WRAPPER,
  WRAPPER_FOLDERS,
} from "../../../../shared/domain/facts/install.ts";
import { isControlPlane } from "../../../../shared/domain/facts/nodes.ts";
import { daemonSetRef, podRef } from "../../../../shared/domain/facts/workloads.ts";
import { all, attempt, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { describeSubject } from "../../../../shared/domain/target.ts";
import { listOf, sentence } from "../../../../shared/domain/text.ts";
import type { Installer } from "../../cni/calico/installers.ts";
import type { HostFiles } from "../../lib/install/calico-files.ts";
import { awaitsController, stuckAgents, type Unfinished } from "../../lib/install/calico-install.ts";
import type { Part } from "../../lib/install/calico-parts.ts";
import { isShortOfPods } from "../../lib/install/unstarted-agents.ts";
import { nameOf } from "../../lib/nodes.ts";
import { blockingContainer } from "../../lib/pods.ts";
import { type Detail, NUDGE, type Settings } from "./detail.ts";

const MOST_RESTARTS = 20;

type InstallRepair = Partial<Omit<Detail, "state" | "version" | "installer">>;

function revive(install: Unfinished, needsMetAt: number, nudges: boolean): InstallRepair {
  const { set } = install;
  const stuck = stuckAgents(install, needsMetAt);
  if (set && stuck.length > MOST_RESTARTS) {
    const { namespace, name } = set.metadata;
    return {
      advice: [
        `${stuck.length} pods are stuck. Replace them:`,
        code(`kubectl -n ${namespace} rollout restart daemonset/${name}`),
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

function* fromManifest(install: Unfinished, file: string, kubespray: boolean): Inquiry<InstallRepair> {
  const gaps = yield* attempt(manifestGaps({ file }));
  if (gaps.state !== "present")
    return { advice: gaps.state === "failed" ? [`${sentence(gaps.reason)} ${gaps.remedy}`] : [] };
  const { version, missing, leftOut } = gaps.value;
  const decline = (why: string) => ({ advice: [`Nothing is taken from ${file}: ${why}.`] });
  if (install.version && version !== install.version) {
    return decline(
      `it is for Calico ${version ?? "of an unknown version"}, and the cluster has ${install.version}`,
    );
  }
  const secrets = leftOut.filter((name) => name.startsWith("Secret"));
  if (secrets.length > 0) return decline(`it holds ${listOf(secrets)}, and kubemend handles no Secrets`);

  // Calico's own manifests leave the pool to calico-node. Under Kubespray that would make one with no tunnel.
  const { set } = install;
  const isNeeded = (part: Part) => {
    if (part.suppliedBy?.includes("IPPool")) return kubespray;
    // Without a DaemonSet, the names of the other parts were only a guess.
    return Boolean(set) || /^(CRDs|DaemonSet)/.test(part.name);
  };
  const uncovered = install.unmet.filter((part) => isNeeded(part) && !supplies(missing, part));
  if (uncovered.length > 0) return decline(`it does not supply ${listOf(uncovered.map(({ name }) => name))}`);
  if (missing.length === 0) return decline("the cluster has all of its objects");

  const revival = revive(install, Number.POSITIVE_INFINITY, set !== undefined && isShortOfPods(set));
  return { create: missing, unmatched: !install.version, ...revival };
}

/** Kubespray asks the wrapper on a control-plane host, and it fails while ClusterInformation is a 404. */
function* staleWrappers(
  { nodes, hasInformation }: Unfinished,
  looks: HostFiles[],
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

function logCommand({ unstarted }: Unfinished): Advice {
  const pod = unstarted.find((agent) => agent.pod)?.pod;
  const container = pod && blockingContainer(pod);
  if (!pod || !container) return [];
  const { namespace, name } = pod.metadata;
  const command =
    container.restartCount > 0 ? `logs ${name} -c ${container.name} --previous` : `describe pod ${name}`;
  return [
    `See why ${describeSubject(podRef(pod))} does not start:`,
    code(`kubectl -n ${namespace} ${command}`),
  ];
}

export const finishesInstall = ({ create = [], restart = [], nudge }: InstallRepair): boolean =>
  create.length > 0 || restart.length > 0 || nudge !== undefined;

/** The smallest thing that finishes the install; or else what at least clears the installer's way. */
export function* findRepair(
  install: Unfinished,
  looks: HostFiles[],
  { manifestFile }: Settings,
  installer: Installer,
): Inquiry<InstallRepair> {
  const needsMet = install.unmet.length === 0;
  const hasWrapper = looks.some(({ found }) => found.some(({ path }) => path.endsWith(WRAPPER)));
  let repair: InstallRepair = {};
  if (needsMet) repair = revive(install, install.needsChangedAt, awaitsController(install));
  // What an operator is to make is its own, even while it is missing.
  else if (installer === "operator") return {};
  else if (manifestFile)
    repair = yield* fromManifest(install, manifestFile, hasWrapper || installer === "kubespray");
  if (finishesInstall(repair)) return repair;
  return {
    advice: [...(repair.advice ?? []), ...(needsMet ? logCommand(install) : [])],
    wrappers: needsMet ? [] : yield* staleWrappers(install, looks),
  };
}
