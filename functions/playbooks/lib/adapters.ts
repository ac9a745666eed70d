import type { Advice } from "../../../shared/domain/advice.ts";
import type { CertificateFile } from "../../../shared/domain/facts/control-plane.ts";
import type { Node } from "../../../shared/domain/facts/nodes.ts";
import type { DaemonSet } from "../../../shared/domain/facts/workloads.ts";
import type { Fix } from "../../../shared/domain/fix.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import type { Family } from "../../../shared/domain/ip.ts";
import type { ObjectRef } from "../../../shared/domain/target.ts";
import type { Reading } from "./readings.ts";
import type { OffloadSetting, SettingChange } from "./setting-change.ts";

// What differs between installs. A fault asks these, and never looks at a name.

/**
 * How to keep a fault from returning on this install, by the playbook's name. It follows the playbook's own
 * advice. A distribution may add the CNI's name, as in "mtu-too-large/Calico", for advice about that pair.
 * A plan's `variant` follows a colon, as in "duplicate-mac:tunnel".
 */
export type PermanentFixes = Record<string, Advice | SettingAdvice>;

/** Advice that is a plain setting. `fix` gets the plan's `value`. */
export interface SettingAdvice {
  advice: Advice;
  fix(value: Fix["value"] | undefined): Fix[];
}

/** A server of a distribution that records its flags on its Node. */
export interface Server {
  name: string;
  /** The CNI that it deploys, or "none", and the setting that says so. */
  cni: string;
  setting: string;
  kubeProxyDisabled: boolean;
}

/** What a person is told to run for one node. */
export interface NodeCommands {
  /** Starts the sentence before a command: "On n2". */
  where: string;
  status(unit: string): string;
  log(unit: string): string;
  restart(unit: string): string;
  askRuntime: string;
  /** The kubelet then starts them again. */
  stopContainers(ids: string[]): string;
  list(folder: string): string;
  diskUsage: string;
  freeDisk: string;
  showClock: string;
  stepClock: string;
}

/** Where a distribution keeps its control plane on a host. It is found by its files, so it needs no API. */
export interface ControlPlaneLayout {
  /** Only a host that runs an API server has this path. */
  marker: string;
  /** The folder of its static pods. Without one, the parts run inside `units`. */
  manifests?: string;
  /** From the ground up. One that is not installed is passed over. */
  units: string[];
  /** It signs the API server's certificate. */
  authority: string;
  certificates: CertificateFile[];
  /** Those that kubeconfigs embed. */
  kubeconfigs: CertificateFile[];
  /** kubeadm can renew only where these keys are, by the start of a certificate's `renewAs`. They are never read. */
  signingKeys?: [RegExp, string][];
  /** What a person runs on each server in turn. */
  renewal: Advice;
  etcd: {
    data: string;
    metrics: string;
    /** For its JSON gateway, if it has one. */
    client?: { ca: string; cert: string; key: string };
    /** Where systemd may run it instead. */
    service?: { unit: string; settings: string };
    /** Defines `etcdctl` in a person's shell on a member's host. */
    etcdctl: Advice;
    /** Where a flag of etcd is set. */
    flags: string;
  };
}

export interface Distribution {
  name: string;
  matches(node: Node): boolean;
  /** There is no `runtime` where the runtime has no unit of its own. */
  units(node: Node): { kubelet: string; runtime?: string };
  /** For a host that has no Node: a folder that shows the install, and its units. One that the others need comes first. */
  onHost?: { folder: string; units: string[] };
  /** The kubelet's unit also runs a server's control plane, and renews the certificates as it starts. */
  supervised?: boolean;
  /** The parts that run inside the kubelet's unit, and so have no pod. */
  embeds?: string[];
  /** Its nodes have no shell, SSH or systemd, so nothing that needs the host's own programs can run. */
  noShell?: boolean;
  /** Kubespray may have built such a cluster. */
  kubespray?: boolean;
  /** Where the runtime looks, unless the CNI's agent mounts another folder. */
  cniConfigFolder(node: Node | undefined, cluster: readonly Node[]): string;
  /** The words that start `crictl` on a node, to run and to print. */
  crictl: string[];
  commands(node: Node): NodeCommands;
  /** How to open a port in the nodes' own firewall. */
  openPort(port: number, protocol: "tcp" | "udp"): Advice;
  /** What a person does about a kubelet's expired certificate, where no restart renews it. */
  renewKubeletCertificate?(node: string): Advice;
  controlPlane?: ControlPlaneLayout;
  /** For a distribution that deploys a CNI itself. */
  bundledCni?: {
    /** Undefined for an agent, which never carries a server's flags. */
    serverOn(node: Node): Server | undefined;
    /** The Job in kube-system that installs it. Without one, the CNI runs in the distribution's own process. */
    job?(cni: string): string;
    logCommand(job: string | undefined): string;
    configFile: string;
    /** How to have it deployed. */
    enable: string;
    /** The same as data, for servers that have this `setting`. */
    enablingFix(setting: string): Fix[];
    /** How to give its chart these values, as lines of YAML. Undefined unless it deployed this DaemonSet. */
    setValues?(set: DaemonSet, values: string[]): Advice | undefined;
  };
  fixes: PermanentFixes;
  /** These take the place of all other such advice, which would not work on this distribution. */
  onlyFixes?: Record<string, Advice>;
  /** What the approver of a playbook's plan should also know, by the playbook's name. */
  cautions?: Record<string, string>;
}

/** What the cluster says a node's VXLAN device should be. A field that cannot be known is left out. */
export interface TunnelRecord {
  device: string;
  vni?: number;
  port?: number;
  mac: string;
  tunnelAddress: string;
  published: string;
  /** Behind NAT, Flannel publishes an address that the node does not hold. */
  holdsPublished: boolean;
}

/** The addresses of a CNI that keeps its own pools. */
export interface PoolUsage {
  pools: { ref: ObjectRef; cidr: string }[];
  capacity: number;
  used: number;
  /** Where the pools are handed to nodes in blocks. */
  blocks?: { claimed: number; capacity: number };
  /** How to add a pool, if not in the CNI's usual way. */
  addPool?: Advice;
  /** Owners of addresses that no longer exist. */
  orphans: string[];
}

/** The setting by which a pod's packets leave the cluster with the pod's own address. */
export interface Unmasqueraded {
  subject: ObjectRef;
  /** As a clause: "IPPool default has natOutgoing: false". */
  setting: string;
  fix: Advice;
  atSource: Fix[];
}

/** Only the first four are needed. Without one of the others, the check that needs it does not run. */
export interface Cni {
  name: string;
  /** Matches the name of its agent's DaemonSet. */
  agent: RegExp;
  /** The `type` of the first plugin in the CNI configs that it writes. */
  pluginTypes: string[];
  /** Matches the words by which an alert names it: lower case, with spaces for punctuation. */
  inAlerts: RegExp;

  /** Finds its install, where the DaemonSet's name is not enough. */
  find?(sets: DaemonSet[], nodes: Node[], distribution: Distribution): { set?: DaemonSet } | undefined;
  /** It can serve Services in place of kube-proxy. */
  replacesKubeProxy?: boolean;
  /** Whether it attaches pods to a Linux bridge, if that is known. */
  bridged?: boolean;
  /** It cannot start on a node without `spec.podCIDR`. */
  needsPodCidr?: boolean;
  /** Patterns for the host's devices that it manages. */
  devices?: string[];
  /** The ranges from which it gives addresses to this node's pods. */
  podRanges?(node: Node): Inquiry<string[]>;
  /** For a CNI whose nodes share their ranges: whether it would have given a new pod here another address. */
  isAstray?(node: Node, address: string): Inquiry<boolean>;
  /** The ranges out of which those of every node are cut, now and later. */
  clusterRanges?(cni: RunningCni): Inquiry<string[]>;
  /** The address to which a node's peers send its pods' traffic. */
  publishedAddress?(node: Node): string | undefined;
  /** Makes these nodes publish their own address. */
  publishNodeAddress?(cni: RunningCni, nodes: Node[]): Inquiry<SettingChange>;
  /** `mtu` is for the pods. The tunnel adds `overhead` to each of their packets. */
  lowerMtu?(cni: RunningCni, mtu: number, overhead: number): Inquiry<SettingChange>;
  /** Undefined if it masquerades the traffic of a pod with this address, or may. */
  unmasqueraded?(cni: RunningCni, address: string): Inquiry<Unmasqueraded | undefined>;
  /** For a CNI that can turn its tunnel's checksum offload off itself: whether it is set to, and how to set that. */
  offloadSetting?(): Inquiry<OffloadSetting>;
  /** By node, for those that should have a VXLAN device for this family. */
  tunnels?(cni: RunningCni, family: Family): Inquiry<[string, TunnelRecord][]>;
  /** Matches the netfilter tables and chains that it writes. */
  chains?: RegExp;
  /** Where it moves packets out of netfilter's sight. */
  datapath?: {
    name: string;
    /** Matches its tc programs, if that datapath is a choice. */
    programs?: RegExp;
    /** Its own commands that show the fate of packets from this address. */
    watch(source: string, destination: string): string[];
  };
  /** The file in the CNI's config folder with the token that its plugin shows to the API server. */
  tokenFile?: string;
  bgp?: {
    /** Why this cluster needs no BGP, if it needs none. */
    whyUnused(): Inquiry<string | undefined>;
    /** Where BIRD's control socket is. */
    folder: string;
    showPeers: string;
    showStatus: string;
  };
  /** Its plugin's error when the node's own range is full, for a CNI whose agent alone knows the addresses. */
  rangeFull?: RegExp;
  /** For a CNI that does not leave addresses to the host-local plugin. */
  ipam?: {
    /** Its plugin's error when it has no address to give. */
    full: RegExp;
    /** The same, when addresses may be left, but only in other nodes' blocks. */
    outOfBlocks?: RegExp;
    usage(reading?: Reading): Inquiry<PoolUsage>;
    addPool: Advice;
    releaseLeaks: Advice;
  };
  fixes?: PermanentFixes;
}

export interface RunningCni extends Cni {
  /** There is none where the distribution runs the CNI in its own process. */
  set?: DaemonSet;
  distribution: Distribution;
}

export interface Install {
  distribution: Distribution;
  cni?: Cni;
}
