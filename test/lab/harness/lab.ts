import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type ControlPlaneOptions, type Site, startControlPlane } from "./control-plane.ts";
import { addBridge, type Host, type Nic, startHost } from "./host.ts";
import { buildImageStore, type ImageOptions } from "./image.ts";
import { installRuntime, type LabNode, type NodeOptions } from "./node.ts";
import { run, until } from "./process.ts";
import { sandbox } from "./sandbox.ts";

export interface LabOptions extends ControlPlaneOptions, NodeOptions, ImageOptions {
  /** How many nodes to start, named n1, n2 and so on. The default is 3. */
  nodes?: number;
  /** The controller manager and the scheduler. By default they run when there are nodes. */
  controllers?: boolean;
  /** Nodes, pods and Services get IPv6 first, and IPv4 second. No other lab of the file may run meanwhile. */
  dualStack?: boolean;
}

export type Lab = Awaited<ReturnType<typeof startLab>>;

let started = 0;

/** The light lab: a real cluster with no CNI, kube-proxy or DNS. One test file may run several, at once or in turn. */
export function startLab(options: LabOptions = {}) {
  const { controllers = options.nodes !== 0 } = options;
  return startLabWith(options, (site) => startControlPlane(site, { ...options, controllers }));
}

type ControlPlane = Omit<Awaited<ReturnType<typeof startControlPlane>>, "stopApiServer" | "stop"> &
  Record<"stopApiServer" | "stop", () => Promise<unknown>>;

export async function startLabWith<Plane extends ControlPlane>(
  options: LabOptions,
  startPlane: (site: Site) => Promise<Plane>,
) {
  const index = started++;
  const name = `lab${index}`;
  const dir = join(sandbox.dir, name);
  mkdirSync(dir, { recursive: true });
  const prefix = `198.18.${index}`;
  const prefix6 = `2001:2:0:${index + 1}::`;
  const address = `${prefix}.1`;
  const bridge = await addBridge(name, `${address}/24`);
  const site = {
    name,
    dir,
    /** The test's address, and the nodes' default gateway. It forwards nothing. */
    address,
    podCidr: "198.19.0.0/16",
    serviceCidr: `198.18.${128 + index}.0/24`,
    nodeAddress: (serial: number) => `${prefix}.${10 + serial}`,
    ipv6: options.dualStack
      ? { address: `${prefix6}1`, podCidr: "2001:2:0:1900::/56", serviceCidr: "2001:2:0:1800::/112" }
      : undefined,
  };
  if (site.ipv6) await run(["ip", "addr", "add", `${site.ipv6.address}/64`, "dev", bridge, "nodad"]);
  const controlPlane = await startPlane(site);

  const hosts: Host[] = [];
  const nodes: LabNode[] = [];
  const joinHooks: ((node: LabNode) => Promise<unknown>)[] = [];
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  let imageStore: Promise<string> | undefined;
  let hostCount = 0;
  let nodeSerial = 0;

  /** A machine that is no node: a gateway, a guest or a jump host. By default it is on the nodes' segment. */
  async function addHost(hostName: string, nic: Partial<Nic> = {}) {
    const gateway = nic.bridge ? undefined : address;
    const cidr = nic.cidr ?? `${prefix}.${101 + hostCount++}/24`;
    const host = await startHost(hostName, { bridge, gateway, ...nic, cidr });
    hosts.push(host);
    return host;
  }

  /** A machine that is ready to join, and has not: it runs containerd, and no kubelet. */
  async function addMachine(own: NodeOptions & { name?: string; nic?: Partial<Nic> } = {}) {
    const serial = ++nodeSerial;
    const host = await addHost(own.name ?? `n${serial}`, {
      cidr: `${site.nodeAddress(serial)}/24`,
      cidr6: site.ipv6 && `${prefix6}${10 + serial}/64`,
      ...own.nic,
    });
    await (own.prepare ?? options.prepare)?.(host);
    imageStore ??= buildImageStore(options, controlPlane.images);
    return installRuntime(host, {
      ca: controlPlane.ca,
      imageStore: await imageStore,
      podBlock: `198.19.${serial}.0/26`,
      podBlock6: site.ipv6 && `2001:2:0:${1900 + serial}::/122`,
    });
  }

  /** Waits for a machine to register, and counts it among the lab's nodes. */
  async function adopt(node: LabNode) {
    await until(`${node.name} to register`, () => controlPlane.kube.get(`/api/v1/nodes/${node.name}`));
    for (const hook of joinHooks) await hook(node);
    nodes.push(node);
    nodes.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    return node;
  }

  /** Resolves once the Node is registered. */
  async function addNode(own: NodeOptions & { name?: string } = {}) {
    const node = await addMachine(own);
    await controlPlane.enrol(node, {
      kubeletFlags: { ...options.kubeletFlags, ...own.kubeletFlags },
      kubeletConfig: { ...options.kubeletConfig, ...own.kubeletConfig },
    });
    return adopt(node);
  }

  await Promise.all(Array.from({ length: options.nodes ?? 3 }, () => addNode()));

  return {
    ...controlPlane,
    ...site,
    bridge,
    nodes,
    node(nodeName: string) {
      const node = nodes.find((candidate) => candidate.name === nodeName);
      if (!node) throw new Error(`${name} has no node ${nodeName}`);
      return node;
    },
    addNode,
    addMachine,
    adopt,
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
