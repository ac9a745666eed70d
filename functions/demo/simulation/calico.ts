import { z } from "zod";
import { daemonSet, podsOfSet } from "./daemon-sets.ts";
import { type Host, POD_RANGE } from "./hosts.ts";
import type { Objects } from "./objects.ts";
import { valueAt } from "./patches.ts";

export type Encapsulation = "vxlan" | "ipip";

const calicoObject = (kind: string, name: string, spec: object) => ({
  apiVersion: "crd.projectcalico.org/v1",
  kind,
  metadata: { name },
  spec,
});

export function calicoAnnotations({ address, tunnelAddress }: Host, encapsulation: Encapsulation) {
  return {
    "projectcalico.org/IPv4Address": `${address}/16`,
    [`projectcalico.org/IPv4${encapsulation.toUpperCase()}TunnelAddr`]: tunnelAddress,
  };
}

export function claimBlock(objects: Objects, { name, block }: Host): void {
  const id = `${name}-${block.replace(/[./]/g, "-")}`;
  objects.put(
    calicoObject("BlockAffinity", id, { node: name, cidr: block, state: "confirmed", deleted: "false" }),
  );
}

/** Calico's own objects and its DaemonSet, as Kubespray leaves them. */
export function installCalico(objects: Objects, encapsulation: Encapsulation, version: string): void {
  const vxlan = encapsulation === "vxlan";
  const clusterType = vxlan ? "kubespray" : "kubespray,bgp";
  const modes = { vxlanMode: vxlan ? "Always" : "Never", ipipMode: vxlan ? "Never" : "Always" };
  objects.put(calicoObject("IPPool", "default-pool", { cidr: POD_RANGE, blockSize: 26, ...modes }));
  objects.put(calicoObject("FelixConfiguration", "default", { vxlanEnabled: vxlan, ipipEnabled: !vxlan }));
  objects.put(
    calicoObject("ClusterInformation", "default", {
      calicoVersion: version,
      clusterType,
      datastoreReady: true,
    }),
  );
  const env = [
    { name: "DATASTORE_TYPE", value: "kubernetes" },
    { name: "CLUSTER_TYPE", value: clusterType },
    { name: "CALICO_NETWORKING_BACKEND", value: vxlan ? "vxlan" : "bird" },
  ];
  const containers = [{ name: "calico-node", image: `quay.io/calico/node:${version}`, env }];
  objects.put(daemonSet("calico-node", { hostNetwork: true, serviceAccountName: "calico-node", containers }));
}

const Agent = z.object({
  image: z.string(),
  env: z.array(z.object({ name: z.string(), value: z.string().optional() })).default([]),
});

/**
 * Stands in for Felix and BIRD: the tunnel that each node has, given what the API holds now. It shares no
 * code with the playbooks, and knows literal variables, per-node settings and the default.
 */
export function tunnelsOf(objects: Objects): Map<string, Encapsulation> {
  const tunnels = new Map<string, Encapsulation>();
  const set = objects.all("daemonsets").find(({ metadata }) => metadata.name === "calico-node");
  const [pool] = objects.all("ippools");
  const uses = (mode: string) => (valueAt(pool, `spec.${mode}`) ?? "Never") !== "Never";
  const stored = (name: string) => valueAt(objects.find("felixconfigurations", name), "spec.vxlanEnabled");

  for (const pod of set ? podsOfSet(objects, set) : []) {
    if (valueAt(pod, "status.conditions.0.status") !== "True") continue;
    const node = String(valueAt(pod, "spec.nodeName"));
    const { image, env } = Agent.parse(valueAt(pod, "spec.containers.0"));
    const variable = env.findLast(({ name }) => name.toUpperCase() === "FELIX_VXLANENABLED")?.value;
    const followsPools = Number(/:v3\.(\d+)/.exec(image)?.[1]) >= 23;
    const enabled = variable
      ? variable === "true"
      : (stored(`node.${node}`) ?? stored("default") ?? followsPools);
    if (uses("ipipMode")) tunnels.set(node, "ipip");
    else if (uses("vxlanMode") && enabled) tunnels.set(node, "vxlan");
  }
  return tunnels;
}
