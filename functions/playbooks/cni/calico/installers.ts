import { z } from "zod";
import { type Advice, code } from "../../../../shared/domain/advice.ts";
import { calicoNodeVariable } from "../../../../shared/domain/facts/calico.ts";
import type { DaemonSet } from "../../../../shared/domain/facts/workloads.ts";

export const Installer = z.enum(["kubespray", "operator", "unknown"]);
export type Installer = z.infer<typeof Installer>;

export const runByOperator = ({ metadata }: DaemonSet): boolean =>
  metadata.ownerReferences.some(({ kind }) => kind === "Installation");

export function installerOf(set: DaemonSet | undefined): Installer {
  if (set && runByOperator(set)) return "operator";
  return set && calicoNodeVariable(set, "CLUSTER_TYPE")?.includes("kubespray") ? "kubespray" : "unknown";
}

/** Kubespray writes the FelixConfiguration `default` itself, from its variables, so it is stored nowhere. */
export const writesDefaultConfiguration = (installer: Installer): boolean => installer === "kubespray";

const KUBESPRAY =
  "use Kubespray v2.18.0 or later, with calico_vxlan_mode: Always, calico_ipip_mode: Never and calico_network_backend: vxlan. " +
  'On v2.17, where a second run can drop the setting, add calico_node_extra_envs: { FELIX_VXLANENABLED: "true" }.';

/** How to have the installer keep VXLAN on. `owned` says that another tool has the setting, and is the place for it. */
export function keepVxlanOn(installer: Installer, owned: boolean): Advice {
  if (installer === "operator") {
    return [
      "Keep encapsulation: VXLAN under spec.calicoNetwork.ipPools of the Installation, and no explicit false anywhere.",
      "With the tigera-operator chart, from v3.28, set defaultFelixConfiguration: { enabled: true, vxlanEnabled: true }.",
    ];
  }
  if (owned) return [];
  return [
    installer === "kubespray"
      ? `So that the next run of the installer keeps VXLAN on, ${KUBESPRAY}`
      : `If Kubespray installed this cluster, ${KUBESPRAY}`,
  ];
}

export const RUN_INSTALLER_AGAIN: Advice = [
  "Run the installer again. With Kubespray, whose roles tagged network and policy-controller make these parts:",
  code("ansible-playbook -i INVENTORY --become cluster.yml"),
  "Otherwise apply the same manifest, or upgrade the same Helm release, at the same version.",
];
