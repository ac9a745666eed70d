import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
import { addBridge, type Host, type Nic, startHost } from "./host.ts";
import { buildToolbox } from "./image.ts";
import { type LabNode, type NodeOptions, startNode } from "./node.ts";
import { run, until } from "./process.ts";
import { sandbox } from "./sandbox.ts";

export interface LabOptions extends ControlPlaneOptions, NodeOptions {
  /** How many nodes to start, named n1, n2 and so on. The default is 3. */
  nodes?: number;
  /** The controller manager and the scheduler. By default they run when there are nodes. */
  controllers?: boolean;
  /** More programs or files for the toolbox image. */
  programs?: string[];
}

export type Lab = Awaited<ReturnType<typeof startLab>>;

let started = 0;

/** A real cluster with no CNI. One test file may run several, at once or in turn. */
export async function startLab(options: LabOptions = {}) {
  const { nodes: nodeCount = 3, controllers = nodeCount > 0 } = options;
  const index = started++;
  const name = `lab${index}`;
  const dir = join(sandbox.dir, name);
  mkdirSync(dir, { recursive: true });
  const prefix = `198.18.${index}`;
  const servicePrefix = `198.18.${128 + index}`;
  const address = `${prefix}.1`;
  const bridge = await addBridge(name, `${address}/24`);
  const controlPlane = await startControlPlane({ name, dir, address, servicePrefix }, options);

  const hosts: Host[] = [];
  const nodes: LabNode[] = [];
  const joinHooks: ((node: LabNode) => Promise<unknown>)[] = [];
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  let toolbox: Promise<string> | undefined;
  let hostCount = 0;
  let nodeSerial = 0;

  /** A machine that is no node: a gateway, a guest or a jump host. By default it is on the nodes' segment. */
  async function addHost(hostName: string, nic: Partial<Nic> = {}) {
    const gateway = nic.bridge ? undefined : address;
    const host = await startHost(hostName, {
      bridge,
      gateway,
      cidr: `${prefix}.${101 + hostCount++}/24`,
      ...nic,
    });
    hosts.push(host);
    return host;
  }

  /** Resolves once the Node is registered. */
  async function addNode(nodeOptions: NodeOptions & { name?: string } = {}) {
    const serial = ++nodeSerial;
    const host = await startHost(nodeOptions.name ?? `n${serial}`, {
      bridge,
      gateway: address,
      cidr: `${prefix}.${10 + serial}/24`,
    });
    hosts.push(host);
    toolbox ??= buildToolbox(options.programs);
    const cluster = { ...controlPlane, name, toolboxArchive: await toolbox };
    const node = await startNode(host, cluster, `198.19.${serial}.0/26`, {
      prepare: nodeOptions.prepare ?? options.prepare,
      kubeletFlags: { ...options.kubeletFlags, ...nodeOptions.kubeletFlags },
      kubeletConfig: { ...options.kubeletConfig, ...nodeOptions.kubeletConfig },
    });
    await until(`${node.name} to register`, () => controlPlane.kube.get(`/api/v1/nodes/${node.name}`));
    for (const hook of joinHooks) await hook(node);
    nodes.push(node);
    nodes.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    return node;
  }

  await Promise.all([
    controllers && controlPlane.startControllers(),
    ...Array.from({ length: nodeCount }, () => addNode()),
  ]);

  return {
    ...controlPlane,
    name,
    dir,
    /** The API server's and the test's address, and the nodes' default gateway. It forwards nothing. */
    address,
    bridge,
    podCidr: "198.19.0.0/16",
    serviceCidr: `${servicePrefix}.0/24`,
    nodes,
    node(nodeName: string) {
      const node = nodes.find((candidate) => candidate.name === nodeName);
      if (!node) throw new Error(`${name} has no node ${nodeName}`);
      return node;
    },
    addNode,
    /** Powers it off, and deletes its Node, Lease and pods. */
    async removeNode(node: LabNode) {
      const { kube } = controlPlane;
      nodes.splice(nodes.indexOf(node), 1);
      await node.powerOff();
      await kube.delete(`/api/v1/nodes/${node.name}`);
      await kube.delete(`/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${node.name}`);
      for (const { metadata } of await kube.list(`/api/v1/pods?fieldSelector=spec.nodeName=${node.name}`)) {
        await kube.delete(
          `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}?gracePeriodSeconds=0`,
        );
      }
    },
    addHost,
    /** Runs `hook` for every node, now and as more join. */
    async onEveryNode(hook: (node: LabNode) => Promise<unknown>) {
      joinHooks.push(hook);
      await Promise.all(nodes.map(hook));
    },
    kubectl: (...args: string[]) =>
      run([
        "kubectl",
        "--kubeconfig",
        controlPlane.labKubeconfig,
        "--cache-dir",
        join(dir, "cache"),
        ...args,
      ]),
    /** Aborts when the lab stops. */
    signal: stopping.signal,
    async stop() {
      stopping.abort();
      await Promise.all([controlPlane.stop(), ...hosts.map((host) => host.powerOff())]);
    },
  };
}
