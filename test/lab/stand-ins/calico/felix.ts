// A stand-in for calico-node. It runs in the test's process, and acts on a node only while the real
// calico-node pod there is running.
import { setTimeout as sleep } from "node:timers/promises";
import type { Lab } from "../../harness/lab.ts";
import type { LabNode } from "../../harness/node.ts";
import { type Dataplane, programDataplane, tunnelAddress, VXLAN6_MTU } from "./dataplane.ts";
import { felixSettings, podEnvironment } from "./felix-settings.ts";
import { calicoApi } from "./objects.ts";
import { installCni, register } from "./start-up.ts";

export interface FelixOptions {
  /** `at-start` leaves the dataplane alone until the node's pod is replaced. It may be changed at any time. */
  reconcile?: "on-change" | "at-start";
  /** The address that a starting pod publishes. By default, the node's own. */
  detectAddress?(node: LabNode, env: Record<string, string>): string;
  /** More words for `ip link add … type vxlan`, such as `noudpcsum`. */
  vxlanDeviceOptions?: string;
  /** Runs when a pod has started, after the CNI files are written. */
  onPodStart?(node: LabNode, env: Record<string, string>): Promise<unknown>;
}

const restartDelayMs = 2000;

const watched = {
  nodes: "/api/v1/nodes",
  pods: "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dcalico-node",
  pools: `${calicoApi}/ippools`,
  configurations: `${calicoApi}/felixconfigurations`,
};

export function startFelix(lab: Lab, options: FelixOptions) {
  const seen = { nodes: [], pods: [], pools: [], configurations: [] };
  const agents = new Map();

  const nodeObject = (name: string) => seen.nodes.find(({ metadata }) => metadata.name === name);
  const present = () => [...agents.values()].filter(({ node }) => nodeObject(node.name));
  const runningPod = (node: LabNode) =>
    seen.pods.find(
      ({ metadata, spec, status }) =>
        spec.nodeName === node.name &&
        !metadata.deletionTimestamp &&
        status.containerStatuses?.[0].state.running,
    );

  function endpoint({ name, address, podBlock, address6, podBlock6 }: LabNode) {
    return {
      name,
      address: agents.get(name).address ?? address,
      block: podBlock,
      address6,
      block6: podBlock6,
    };
  }

  function wanted(agent): Dataplane {
    const node = nodeObject(agent.node.name);
    const peers = present().filter((other) => other !== agent);
    return {
      ...felixSettings({ ...seen, env: agent.env, version: agent.version, node }),
      self: endpoint(agent.node),
      peers: peers.map((peer) => endpoint(peer.node)),
    };
  }

  async function startUp(agent, pod) {
    const { node } = agent;
    agent.env = await podEnvironment(lab.kube, pod);
    agent.version = pod.spec.containers[0].image.split(":").at(-1);
    agent.address = options.detectAddress?.(node, agent.env) ?? node.address;
    const plane = wanted(agent);
    await node.sh("sysctl -qw net.ipv4.ip_forward=1");
    await installCni(
      lab,
      node,
      plane.vxlanPool6 ? VXLAN6_MTU : plane.ipipPool ? plane.ipipMtu : plane.vxlanMtu,
    );
    await options.onPodStart?.(node, agent.env);
    await register(lab, node, agent);
  }

  async function program(agent) {
    const { node } = agent;
    const plane = wanted(agent);
    await programDataplane(node, plane, options.vxlanDeviceOptions);
    // The tunnel addresses follow the pools, whatever Felix's own setting is.
    const annotations = {
      "projectcalico.org/IPv4VXLANTunnelAddr": plane.vxlanPool ? tunnelAddress(node.podBlock) : null,
      "projectcalico.org/IPv6VXLANTunnelAddr": plane.vxlanPool6 ? tunnelAddress(node.podBlock6) : null,
      "projectcalico.org/IPv4IPIPTunnelAddr": plane.ipipPool ? tunnelAddress(node.podBlock) : null,
    };
    await lab.kube.patch(`/api/v1/nodes/${node.name}`, { metadata: { annotations } });
    agent.programmed = JSON.stringify(plane);
  }

  function nextTask(agent) {
    const pod = runningPod(agent.node);
    if (!pod || !nodeObject(agent.node.name)) return undefined;
    const { containerID } = pod.status.containerStatuses[0];
    if (containerID !== agent.containerID) {
      return async () => {
        await startUp(agent, pod);
        await program(agent);
        agent.containerID = containerID;
      };
    }
    if (options.reconcile === "at-start" || agent.programmed === JSON.stringify(wanted(agent)))
      return undefined;
    return () => sleep(restartDelayMs).then(() => program(agent));
  }

  async function catchUp(agent) {
    if (agent.busy) return;
    agent.busy = true;
    for (let task = nextTask(agent); task && !lab.signal.aborted; task = nextTask(agent)) {
      await task().catch(async (error) => {
        if (!lab.signal.aborted && agent.error !== error.message)
          console.warn(`Stand-in Felix: ${error.message}`);
        agent.error = error.message;
        await sleep(1000);
      });
    }
    agent.busy = false;
    wakeAll();
  }

  function wakeAll() {
    if (lab.signal.aborted) return;
    for (const agent of agents.values()) if (nextTask(agent)) void catchUp(agent);
  }

  for (const [kind, path] of Object.entries(watched)) {
    const onChange = (items) => {
      seen[kind] = items;
      wakeAll();
    };
    void lab.kube.watch(path, onChange, lab.signal);
  }

  const versions = (items) =>
    items
      .map(({ metadata }) => metadata.resourceVersion)
      .sort()
      .join();

  return {
    options,
    manage(node: LabNode) {
      agents.set(node.name, { node });
      wakeAll();
    },
    /** Whether every node has a running pod, and has acted on what the API holds now. */
    async isSettled() {
      for (const kind of ["pods", "pools", "configurations"]) {
        if (versions(await lab.kube.list(watched[kind])) !== versions(seen[kind])) return false;
      }
      return present().every((agent) => runningPod(agent.node) && !agent.busy && !nextTask(agent));
    },
    /** Programs every node afresh, which mends any drift. */
    resync: () => Promise.all(present().map(program)),
  };
}
