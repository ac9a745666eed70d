import type { Cluster, Fleet, SessionOptions } from "../../../shared/clients/cluster.ts";
import {
  type Access,
  MissingProgram,
  type NodeCommand,
  type NodeSession,
  type Place,
} from "../../../shared/clients/node-shell.ts";
import { ClusterConfig } from "../../../shared/config/cluster.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { SimulatedApi } from "./api.ts";
import { calicoAnnotations, claimBlock, type Encapsulation, installCalico } from "./calico.ts";
import { type CommandAnswer, networkCommands } from "./commands.ts";
import { runDaemonSets } from "./daemon-sets.ts";
import { type Host, nodeOf, numberedHost } from "./hosts.ts";
import { Network } from "./network.ts";
import { Objects } from "./objects.ts";

export interface ClusterOptions {
  name?: string;
  /** They are called n1, n2 and so on. Three unless given. */
  nodes?: number;
  /** Calico's tunnel, "vxlan" unless given. With "none" there is no Calico, and no pod reaches another node. */
  cni?: Encapsulation | "none";
  calicoVersion?: string;
  /** More keys of its entry under `clusters`. */
  config?: object;
}

/** A cluster in memory. The real probes and actions run against it, through the real interfaces. */
export class SimulatedCluster implements Cluster {
  readonly name: string;
  readonly config: ClusterConfig;
  readonly cni: Encapsulation | "none";
  readonly objects = new Objects();
  readonly kube = new SimulatedApi(this.objects);
  readonly network = new Network(this.objects);
  management?: Cluster["management"];
  /** What nodes answer. The last is asked first, so a scenario can overrule the healthy answer. */
  readonly commands: CommandAnswer[] = [networkCommands(this.network)];
  /** As "session/node/access". `started` never shrinks. */
  readonly probePods = { started: [] as string[], running: new Set<string>() };
  /** Every command that ran, as "n1: ip -j …". */
  readonly commandLog: string[] = [];

  constructor({
    name = "simulated",
    nodes = 3,
    cni = "vxlan",
    calicoVersion = "v3.22.1",
    config,
  }: ClusterOptions) {
    this.name = name;
    this.cni = cni;
    this.config = ClusterConfig.parse({ name, ...config });
    for (let count = 0; count < nodes; count++) this.addNode();
    runDaemonSets(this.objects, () => [...this.network.hosts.values()]);
    if (cni !== "none") installCalico(this.objects, cni, calicoVersion);
  }

  addNode(host = numberedHost(this.network.hosts.size + 1)): Host {
    this.network.hosts.set(host.name, host);
    this.objects.put(nodeOf(host, this.cni === "none" ? {} : calicoAnnotations(host, this.cni)));
    if (this.cni !== "none") claimBlock(this.objects, host);
    return host;
  }

  /** The calico-vxlan fault, and its cure. `null` removes the field. */
  setVxlanEnabled(vxlanEnabled: boolean | null): void {
    this.objects.edit("felixconfigurations", "default", { spec: { vxlanEnabled } });
  }

  openSession({ id, beforeFirstPod }: SessionOptions): NodeSession {
    let announced: Promise<void> | undefined;
    const startPod = async (node: string, access: Access): Promise<Host> => {
      const host = this.network.hosts.get(node);
      if (!host)
        throw new Failure("refused", `The simulated cluster has no node ${node}`, "Name one that it has.");
      announced ??= beforeFirstPod?.();
      await announced;
      const pod = `${id}/${node}/${access}`;
      if (!this.probePods.running.has(pod)) this.probePods.started.push(pod);
      this.probePods.running.add(pod);
      return host;
    };
    const hostOf = (place: Place, access: Access) =>
      "node" in place ? startPod(place.node, access) : this.network.hostAt(place.address);
    return {
      shell: (place) => ({
        run: async (command) => this.#run(place, await hostOf(place, command.access), command),
      }),
      podAddress: async (node) => (await startPod(node, "pod-network")).podAddress,
      async podAddresses(node, second) {
        const { podAddress } = await startPod(node, "pod-network");
        return [second ? podAddress.replace(/\d+$/, "11") : podAddress];
      },
      close: () => this.cleanUp(id),
    };
  }

  async cleanUp(sessionId: string): Promise<void> {
    for (const pod of this.probePods.running)
      if (pod.startsWith(`${sessionId}/`)) this.probePods.running.delete(pod);
  }

  #run<T>(place: Place, host: Host | undefined, command: NodeCommand<T>): T {
    const [argv, where] = [command.argv(""), "node" in place ? place.node : place.address];
    this.commandLog.push(`${where}: ${argv.join(" ")}`);
    for (const answer of this.commands.toReversed()) {
      const result = answer({ place, host, access: command.access, argv });
      if (result) return command.parse(result);
    }
    throw new MissingProgram(
      `The simulation has no answer to "${argv.join(" ").slice(0, 80)}" on ${where}`,
      "Add one to its extensions.",
    );
  }
}

export function fleetOf(...clusters: Cluster[]): Fleet {
  return {
    list: async () => clusters,
    get: async (name) => clusters.find((cluster) => cluster.name === name),
  };
}
