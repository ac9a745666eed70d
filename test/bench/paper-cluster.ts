import { nodeOf, numberedHost, POD_RANGE } from "../../functions/demo/simulation/hosts.ts";
import { installCrds } from "../lab/harness/crds.ts";
import { startLab } from "../lab/harness/lab.ts";
import {
  calicoConfigMap,
  calicoCrds,
  calicoDaemonSet,
  calicoObject,
  calicoRbac,
  poolModes,
} from "../lab/stand-ins/calico/objects.ts";

/** A kubelet reports its images, and they are most of a real Node's size. */
const IMAGES = Array.from({ length: 25 }, (_, n) => ({
  names: [
    `registry.example/team/image-${n}@sha256:${"0123456789abcdef".repeat(4)}`,
    `registry.example/team/image-${n}:v1`,
  ],
  sizeBytes: 50_000_000,
}));

async function addNode(kube, host, set) {
  const node = nodeOf(host, {
    "projectcalico.org/IPv4Address": `${host.address}/16`,
    "projectcalico.org/IPv4VXLANTunnelAddr": host.tunnelAddress,
  });
  await kube.create({ ...node, status: { ...node.status, images: IMAGES } });
  await kube.patch(`/api/v1/nodes/${host.name}`, { spec: { taints: null } });
  const affinity = { node: host.name, cidr: host.block, state: "confirmed", deleted: "false" };
  await kube.create(calicoObject("BlockAffinity", `${host.name}-block`, affinity));

  const { metadata, spec } = set.spec.template;
  const name = `calico-node-${host.name}`;
  const owner = {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    name: "calico-node",
    uid: set.metadata.uid,
    controller: true,
  };
  await kube.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { ...metadata, name, namespace: "kube-system", ownerReferences: [owner] },
    spec: { ...spec, nodeName: host.name },
  });
  const [{ image }] = spec.containers;
  const running = {
    name: "calico-node",
    image,
    imageID: "",
    ready: true,
    restartCount: 0,
    state: { running: {} },
  };
  const status = { phase: "Running", podIP: host.address, conditions: [{ type: "Ready", status: "True" }] };
  await kube.patch(`/api/v1/namespaces/kube-system/pods/${name}/status`, {
    status: { ...status, containerStatuses: [running] },
  });
}

/** A real API server that holds a healthy Calico cluster's objects. No kubelet stands behind its nodes. */
export async function startPaperCluster(nodes, options = {}) {
  const lab = await startLab({ ...options, nodes: 0 });
  const { kube } = lab;
  await installCrds(lab, calicoCrds());
  const objects = [
    calicoObject("IPPool", "default-pool", { cidr: POD_RANGE, blockSize: 26, ...poolModes("vxlan") }),
    calicoObject("FelixConfiguration", "default", { vxlanEnabled: true }),
    calicoObject("ClusterInformation", "default", { calicoVersion: "v3.32.1", datastoreReady: true }),
    calicoConfigMap("vxlan"),
    ...calicoRbac(),
  ];
  for (const object of objects) await kube.create(object);
  const set = await kube.create(calicoDaemonSet("v3.32.1"));

  let added = 0;
  async function addNodes() {
    while (added < nodes) await addNode(kube, numberedHost(++added), set);
  }
  await Promise.all(Array.from({ length: 8 }, addNodes));
  const counts =
    "desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberReady numberAvailable";
  const status = {
    observedGeneration: 1,
    ...Object.fromEntries(counts.split(" ").map((key) => [key, nodes])),
  };
  await kube.patch("/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node/status", { status });

  return { ...lab, clusters: [{ name: "prod", kubeconfig: lab.kubeconfig, nodeAccess: { pods: false } }] };
}
