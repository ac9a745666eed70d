import type { FailedEvidence } from "../../../../shared/domain/evidence.ts";
import { hostFiles, WRAPPER, WRAPPER_FOLDERS } from "../../../../shared/domain/facts/install.ts";
import { type Place, placeName } from "../../../../shared/domain/facts/network.ts";
import { isControlPlane, type Node } from "../../../../shared/domain/facts/nodes.ts";
import type { DaemonSet } from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { pickNodes } from "../../../../shared/domain/pick-nodes.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { isReporting, nameOf } from "../nodes.ts";
import type { Part } from "./calico-parts.ts";

const MOST_HOSTS = 3;

/** The files of an install, in the order in which they appear. Each may be at any of its paths. */
export function filesOf(set?: DaemonSet) {
  const volumes = set?.spec.template.spec.volumes ?? [];
  const mounted = (name: string, usual: string) =>
    volumes.find((volume) => volume.name === name)?.hostPath?.path ?? usual;
  const configs = mounted("cni-net-dir", "/etc/cni/net.d");
  return {
    wrapper: { name: WRAPPER, paths: WRAPPER_FOLDERS.map((folder) => `${folder}/${WRAPPER}`) },
    plugin: { name: "CNI plugin", paths: [`${mounted("cni-bin-dir", "/opt/cni/bin")}/calico`] },
    config: { name: "CNI config", paths: [`${configs}/10-calico.conflist`, `${configs}/10-canal.conflist`] },
    kubeconfig: { name: "CNI kubeconfig", paths: [`${configs}/calico-kubeconfig`] },
    nodename: {
      name: "calico-node's nodename file",
      paths: [`${mounted("var-lib-calico", "/var/lib/calico")}/nodename`],
    },
  };
}
export type Files = ReturnType<typeof filesOf>;

export interface HostFiles {
  host: string;
  found: { path: string; ageMs: number }[];
  /** Set when the host could not be asked, and `found` says nothing. */
  lack?: FailedEvidence;
}

export function* lookAt(place: Place, files: Files): Inquiry<HostFiles> {
  const paths = Object.values(files).flatMap((file) => file.paths);
  return { host: placeName(place), found: yield* need(hostFiles({ place, paths })) };
}

/** An installer works from the control plane, so those hosts come first. */
export function* lookAtNodes(nodes: Node[], files: Files): Inquiry<HostFiles[]> {
  const controlPlane = nodes.filter(isControlPlane).map(nameOf);
  const reporting = nodes
    .filter(isReporting)
    .map(nameOf)
    .sort((a, b) => a.localeCompare(b));
  const chosen = pickNodes(reporting, {
    most: MOST_HOSTS,
    rank: (name) => Number(!controlPlane.includes(name)),
  });
  return yield* all(
    chosen.map((node) => orElse(lookAt({ node }, files), (lack) => ({ host: node, found: [], lack }))),
  );
}

export const pathOf = ({ found }: HostFiles, file: { paths: string[] }) =>
  found.find(({ path }) => file.paths.includes(path))?.path;

export function fileParts(looks: HostFiles[], files: Files, now: number): Part[] {
  const seen = looks.filter(({ lack }) => !lack);
  return Object.values(files).map(({ name, paths }): Part => {
    if (seen.length === 0) return { name, state: "unknown", note: "no host could be asked" };
    const copies = seen.flatMap(({ found }) => found.filter(({ path }) => paths.includes(path)));
    const hosts = (has: boolean) =>
      listOf(seen.filter((look) => Boolean(pathOf(look, { paths })) === has).map(({ host }) => host));
    const changedAt = Math.max(0, ...copies.map(({ ageMs }) => now - ageMs));
    if (!copies[0]) return { name, state: "missing", note: `on ${hosts(false)}` };
    const note = `${copies[0].path} on ${hosts(true)}${hosts(false) && `; not on ${hosts(false)}`}`;
    return { name, state: "present", note, changedAt };
  });
}
