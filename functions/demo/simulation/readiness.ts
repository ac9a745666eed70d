import { NODE_LEASES } from "../../../shared/domain/facts/leases.ts";
import { conditionOf, Node } from "../../../shared/domain/facts/nodes.ts";
import { iso, MINUTE, SECOND } from "../../../shared/domain/time.ts";
import type { SimulatedCluster } from "./cluster.ts";
import { printed } from "./commands.ts";
import { CALICO_GROUP, installerParts } from "./install.ts";
import type { Objects } from "./objects.ts";

/** A kubelet's Lease is always fresh, unless its node is lost or a Lease was put in its place. */
function leasesIn(objects: Objects, namespace: string): object[] {
  const stored = objects.all("leases").filter(({ metadata }) => metadata.namespace === namespace);
  if (namespace !== NODE_LEASES) return stored;
  return objects.all("nodes").map((node) => {
    const { name } = node.metadata;
    const lost = conditionOf(Node.parse(node), "Ready")?.status === "Unknown";
    const spec = {
      holderIdentity: name,
      leaseDurationSeconds: 40,
      renewTime: iso(Date.now() - (lost ? 5 * MINUTE : 0)),
    };
    const fresh = { metadata: { name, managedFields: [{ time: spec.renewTime }] }, spec };
    return stored.find(({ metadata }) => metadata.name === name) ?? fresh;
  });
}

function calicoKinds(objects: Objects): string | undefined {
  const names = objects.all("customresourcedefinitions").map(({ metadata }) => metadata.name);
  const resources = names
    .filter((name) => name.endsWith(CALICO_GROUP))
    .map((name) => ({ name: name.split(".")[0] }));
  return resources.length > 0 ? JSON.stringify({ resources }) : undefined;
}

export function simulateReadiness({ objects, kube, commands, cni }: SimulatedCluster): void {
  if (cni !== "none") for (const part of Object.values(installerParts).flat()) objects.put(part);
  kube.pages.push((path) => {
    if (path === `/apis/${CALICO_GROUP}/v1`) return calicoKinds(objects);
    const namespace = /^\/apis\/coordination\.k8s\.io\/v1\/namespaces\/([^/]+)\/leases$/.exec(path)?.[1];
    return namespace && JSON.stringify({ metadata: {}, items: leasesIn(objects, namespace) });
  });
  commands.push(({ argv }) => {
    if (argv.join(" ") === "date +%s") return printed(`${Math.floor(Date.now() / SECOND)}\n`);
    // No host has any of Calico's files until `putHostFiles` says so.
    return argv[0] === "stat" && argv[2] === "%Y_%n" ? printed("", 1) : undefined;
  });
}
