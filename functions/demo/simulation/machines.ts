import { Failure } from "../../../shared/domain/failure.ts";
import { iso, MINUTE } from "../../../shared/domain/time.ts";
import type { SimulatedCluster } from "./cluster.ts";
import { type Call, pingResult, printed } from "./commands.ts";
import { GATEWAY, nodeOf, numberedHost } from "./hosts.ts";

const CAPI = "cluster.x-k8s.io";
const INFRASTRUCTURE = `infrastructure.${CAPI}`;
const NIC = "ens224";
const namespace = "default";

export interface SimulatedGuest {
  hostname: string;
  address: string;
  mac: string;
  /** While it is running, the guest joins as soon as its gateway answers. */
  kubeadm: "running" | "ended" | "done";
  /** kubeadm's error, once it has one. */
  log?: string;
}

interface MachineOptions {
  address: string;
  mac: string;
  ageMs?: number;
  node?: string;
  /** The ESXi host. */
  host?: string;
}

/**
 * Makes a simulated cluster manage its own Machines, on a segment whose gateway learns an address once, and
 * then again only from a gratuitous ARP. A guest that the gateway cannot answer is reached only by a jump.
 */
export class SimulatedMachines {
  readonly gatewayArp = new Map<string, string>();
  /** Several may share an address. The first takes its SSH connections. */
  readonly guests: SimulatedGuest[] = [];
  readonly announcements: string[] = [];
  readonly #cluster: SimulatedCluster;
  readonly #provider: "vsphere" | "cloud-director";

  constructor(cluster: SimulatedCluster, provider: "vsphere" | "cloud-director" = "vsphere") {
    this.#cluster = cluster;
    this.#provider = provider;
    const put = (apiVersion: string, kind: string, name: string, spec: object) =>
      cluster.objects.put({ apiVersion, kind, metadata: { namespace, name }, spec });
    const bootstrap = { configRef: { kind: "KubeadmConfigTemplate", name: "workers" } };
    put(`${CAPI}/v1beta2`, "Cluster", cluster.name, {
      controlPlaneEndpoint: { host: "203.0.113.10", port: 6443 },
    });
    put(`${CAPI}/v1beta2`, "MachineDeployment", "workers", {
      clusterName: cluster.name,
      template: { spec: { bootstrap } },
    });
    put(`bootstrap.${CAPI}/v1beta2`, "KubeadmConfigTemplate", "workers", { template: { spec: {} } });
    for (const { name, address, mac } of cluster.network.hosts.values())
      this.add(name, { address, mac, node: name, ageMs: 360 * MINUTE });
    cluster.commands.push((call) => this.#answer(call));
  }

  /** A Machine and its guest, which is running kubeadm unless it has a Node. */
  add(name: string, { address, mac, ageMs = MINUTE, node, host = "esx-1" }: MachineOptions): SimulatedGuest {
    const { objects } = this.#cluster;
    const onVsphere = this.#provider === "vsphere";
    const metadata = { namespace, name, creationTimestamp: iso(Date.now() - ageMs) };
    const owner = { apiVersion: `${CAPI}/v1beta2`, kind: "MachineSet", name: "workers-1", uid: "workers-1" };
    objects.put({
      apiVersion: `${CAPI}/v1beta2`,
      kind: "Machine",
      metadata: { ...metadata, labels: { [`${CAPI}/deployment-name`]: "workers" }, ownerReferences: [owner] },
      spec: {
        clusterName: this.#cluster.name,
        infrastructureRef: { kind: onVsphere ? "VSphereMachine" : "VCDMachine", name },
      },
      status: node ? { nodeRef: { name: node }, addresses: [{ type: "InternalIP", address }] } : {},
    });
    if (onVsphere) {
      const status = { addresses: [address], network: [{ macAddr: mac, ipAddrs: [address] }], host };
      objects.put({ apiVersion: `${INFRASTRUCTURE}/v1beta2`, kind: "VSphereVM", metadata, status });
    }
    if (!this.gatewayArp.has(address)) this.gatewayArp.set(address, mac);
    const guest: SimulatedGuest = { hostname: name, address, mac, kubeadm: node ? "done" : "running" };
    this.guests.push(guest);
    return guest;
  }

  /** The gateway keeps its MAC. */
  remove(name: string): void {
    for (const plural of ["machines", "vspherevms"])
      this.#cluster.objects.remove(plural, `${namespace}/${name}`);
    const index = this.guests.findIndex(({ hostname }) => hostname === name);
    if (index >= 0) this.guests.splice(index, 1);
  }

  gatewayAnswers({ address, mac }: SimulatedGuest): boolean {
    return this.gatewayArp.get(address) === mac;
  }

  join(guest: SimulatedGuest): void {
    const { hostname: name, address } = guest;
    guest.kubeadm = "done";
    this.#cluster.objects.put(nodeOf({ ...numberedHost(1), name, address }));
    this.#cluster.objects.edit("machines", `${namespace}/${name}`, {
      status: { nodeRef: { name }, addresses: [{ type: "InternalIP", address }] },
    });
  }

  #answer({ place, host, argv }: Call) {
    if ("node" in place) return undefined;
    const guest = this.guests.find(({ address }) => address === place.address);
    if (!host && !(guest && (place.via || this.gatewayAnswers(guest)))) {
      throw new Failure("unavailable", `SSH to ${place.address} timed out`, "Check that it is up.");
    }
    if (!guest) return undefined;
    const holdersOf = (address?: string) => this.guests.filter((other) => other.address === address);
    const replies = (holders: SimulatedGuest[]) =>
      printed(holders.map(({ address, mac }) => `Unicast reply from ${address} [${mac}]\n`).join(""));
    const last = argv.at(-1);
    if (argv[0] === "ping") {
      if (last === GATEWAY) return pingResult(this.gatewayAnswers(guest));
      return holdersOf(last).length > 0 ? pingResult(true) : undefined;
    }

    switch (argv[3]) {
      case "kubemend-identify": {
        const devices = [
          { ifname: NIC, address: guest.mac, addr_info: [{ local: guest.address, prefixlen: 16 }] },
        ];
        const routes = [{ dst: "default", gateway: GATEWAY, dev: NIC }];
        return printed([guest.hostname, JSON.stringify(devices), JSON.stringify(routes)].join("\n"));
      }
      case "kubemend-prepare-jump":
        return printed("on-link");
      case "kubemend-connect":
        return printed(this.gatewayAnswers(guest) ? "open" : "closed");
      case "kubemend-find-rivals":
        return replies(holdersOf(guest.address).filter((other) => other !== guest));
      case "kubemend-ask-segment":
        return replies(holdersOf(last));
      case "kubemend-join-attempt":
        return printed(`${guest.kubeadm}\n${guest.log ? `log ${guest.log}` : ""}`);
      case "kubemend-announce":
        this.announcements.push(guest.address);
        this.gatewayArp.set(guest.address, guest.mac);
        if (guest.kubeadm === "running") this.join(guest);
        return printed("");
      default:
        return undefined;
    }
  }
}
