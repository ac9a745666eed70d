// Stand-ins for parts of other installs, after the vendors' manifests.
import { daemonSet } from "../../../functions/demo/simulation/daemon-sets.ts";
import { flowing, has, mix, type Piece } from "../../support/network-scenes.ts";
import { diagnoseWithAll } from "../../support/test-fault.ts";

export const everyNode = (patch: object): Piece => ({
  arrange({ objects }) {
    for (const { metadata } of objects.all("nodes")) objects.edit("nodes", metadata.name, patch);
  },
});

const nodesAre = (nodeInfo: object) => everyNode({ status: { nodeInfo } });
export const onRke2 = nodesAre({ kubeletVersion: "v1.34.1+rke2r1" });
export const onK3s = nodesAre({ kubeletVersion: "v1.34.1+k3s1" });
export const onTalos = nodesAre({ osImage: "Talos (v1.11.2)" });

export const noCalico = mix({ cluster: { cni: "none" } }, flowing);

/** A cluster whose CNI is this DaemonSet. */
export function cni(name: string, containers = [name], metadata = {}): Piece {
  const set = daemonSet(name, { hostNetwork: true, containers: containers.map((one) => ({ name: one })) });
  return mix(noCalico, has({ ...set, metadata: { ...set.metadata, ...metadata } }));
}

export const release = (name: string) => ({ annotations: { "meta.helm.sh/release-name": name } });

/** One playbook's first finding among those of all playbooks, its plan, and all that it tells a person to do. */
export async function findingOf(playbook: string, ...pieces: Piece[]) {
  const { findings, claims, cluster } = await diagnoseWithAll(mix(...pieces));
  const finding = findings.find((one) => one.playbook === playbook);
  const { remedy, instructions = [], permanentFix } = finding;
  const advice = [remedy, ...instructions, permanentFix].filter(Boolean).join("\n");
  return { ...finding, advice, cluster, plan: claims.find((one) => one.finding === finding)?.plan ?? null };
}
