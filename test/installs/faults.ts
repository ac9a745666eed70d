// Each fault in terms of a profile: its own device, unit, folder or DaemonSet is what breaks.
import { setCondition } from "../../functions/demo/simulation/install.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { DAY, iso, MINUTE } from "../../shared/domain/time.ts";
import { RUNTIME_DOWN, UNKNOWN } from "../support/sick-nodes.ts";
import { EXPIRED, REQUEST } from "./certificates.ts";
import { calicoObject } from "./profiles/calico.ts";
import { object } from "./profiles/parts.ts";
import { runningPod, service } from "./simulate.ts";

export interface InstallFault {
  name: string;
  /** The name, unless given. */
  cause?: string | ((install) => string);
  /** Why this install cannot have the fault. */
  whyNot?(install): string | false;
  /** Why kubemend can only name the likely cause on this install, with exit 3. */
  whyUnsure?(install): string | false;
  inject(world): void;
  /** What the finding and its advice must say. */
  says?(install): (string | RegExp | false | undefined)[];
}

const has = (install, trait: string) => install.traits.includes(trait);
const touches = ({ from, to }, node) => from === node || to === node;
const cutOff = ({ filters, n2 }) => filters.push((packet) => packet.tunnelled && touches(packet, n2));
const tunnelOf = ({ install }, node) => node.link.find(({ ifname }) => ifname === install.tunnel.device);
const agentName = ({ agent }) => agent?.split("/")[1];
const kubeletUnit = (install) => install.units(false).kubelet;
/** What has to be restarted to set a node's tunnel up again. */
const agentOrUnit = (install) => agentName(install) ?? `systemctl restart ${kubeletUnit(install)}`;

const podsOf = ({ objects }, prefix: string) =>
  objects.all("pods").filter(({ metadata }) => metadata.name.startsWith(prefix));
const podOnN2 = (world, prefix: string) => podsOf(world, prefix).find(({ spec }) => spec.nodeName === "n2");

function crash(world, { metadata: { namespace, name }, status }, log: string) {
  const [first, ...others] = status.containerStatuses;
  const state = { waiting: { reason: "CrashLoopBackOff" } };
  const crashing = {
    name: first.name,
    ready: false,
    restartCount: 9,
    state,
    lastState: { terminated: { exitCode: 1 } },
  };
  world.objects.edit("pods", `${namespace}/${name}`, {
    status: { conditions: [{ type: "Ready", status: "False" }], containerStatuses: [crashing, ...others] },
  });
  world.pages[`/api/v1/namespaces/${namespace}/pods/${name}/log`] = log;
}

function takeTunnelDown(world) {
  const { n2, install } = world;
  tunnelOf(world, n2).flags = ["BROADCAST", "MULTICAST"];
  n2.route = n2.route.filter(({ dev }) => dev !== install.tunnel.device);
  n2.neigh = [];
}

function silenceKubelet({ objects, n2 }) {
  setCondition(objects, "n2", "Ready", UNKNOWN);
  n2.startsNoPod = true;
}

/** A Service that is newer than the rules of n2. */
function staleRules({ put, install, n1, n2 }) {
  put(...service("default/shop", `${install.services}.80`, [80, 8080], [["n1", n1.at(20)]]));
  n2.staleRules = [`${install.services}.80`, n1.at(20)];
}

const withoutDnsEndpoints = ({ objects, install }) =>
  objects.edit("endpointslices", `kube-system/${install.dns.service}`, { endpoints: [] });

/** Fills the addresses that n2 can hand out. With `live`, pods that exist hold them. */
function fillAddresses({ install, put, objects, machines, n2 }, live: boolean) {
  const refuse = (words: string) => `plugin type="${install.config.type}" failed (add): ${words}`;
  const pod = (name: string, podIP: string) =>
    live && put(runningPod(`default/${name}`, n2, { podIP, container: { name: "app" } }));
  if (install.ipam === "cilium") {
    n2.sandboxError = refuse(
      'unable to allocate IP via local cilium agent: [POST /ipam][502] postIpamFailure "all CIDR ranges are exhausted"',
    );
  } else if (install.ipam === "host-local") {
    n2.sandboxError = refuse(
      `failed to allocate for range 0: no IP addresses available in range set: ${n2.at(1)}-${n2.at(6)}`,
    );
    for (const last of [2, 3, 4, 5, 6]) {
      n2.files[`/var/lib/cni/networks/${install.config.name}/${n2.at(last)}`] = `sandbox${last}`;
      if (pod(`app-${last}`, n2.at(last))) n2.sandboxes.push(`sandbox${last}`);
    }
  } else {
    // The pool is cut down to one small block, which keeps the case quick.
    const cidr = `${n2.at(0)}/29`;
    n2.sandboxError = refuse(
      "failed to request IPv4 addresses: Assigned 0 out of 1 requested IPv4 addresses; No IPs available in pools",
    );
    const [pool] = objects.all("ippools");
    const slots = [0, 1, 2, 3, 4, 5, 6, 7];
    const attributes = slots.map((slot) => ({
      secondary: { namespace: "default", pod: `app-${slot}`, node: "n2" },
    }));
    for (const slot of slots) pod(`app-${slot}`, n2.at(slot));
    objects.edit("ippools", pool.metadata.name, { spec: { cidr, blockSize: 29 } });
    for (const { name, block } of machines.filter((one) => one !== n2))
      put(calicoObject("IPPool", `only-${name}`, { ...pool.spec, cidr: block, disabled: true }));
    put(calicoObject("IPAMBlock", "full", { cidr, allocations: slots, attributes }));
  }
}

const notCalicoVxlan = ({ tunnel }) =>
  tunnel.device !== "vxlan.calico" && "Its tunnel is not Calico's VXLAN.";
const notIpip = ({ tunnel }) => tunnel.device !== "tunl0" && "Its tunnel is not IP-in-IP.";
const pastTheKernel = ({ forwards }) =>
  forwards !== "kernel" && `${forwards} forwards its pods' packets, past the kernel's routing.`;
const noShell = (install) =>
  !has(install, "shell") && "Without a kubelet no pod starts, and Talos has no SSH.";

export const faults: InstallFault[] = [
  {
    name: "vxlan-disabled",
    whyNot: notCalicoVxlan,
    inject({ objects, machines }) {
      objects.edit("felixconfigurations", "default", { spec: { vxlanEnabled: false } });
      for (const node of machines) {
        for (const table of ["link", "addr", "route", "neigh", "fdb"])
          node[table] = node[table].filter(({ ifname, dev }) => (ifname ?? dev) !== "vxlan.calico");
      }
    },
    says: (install) => ["vxlanEnabled", has(install, "Kubespray") && "calico_vxlan_mode"],
  },
  {
    name: "partial-install",
    whyNot: ({ ipam }) => ipam !== "calico-ipam" && "Calico's own installers do not make its network.",
    inject: ({ objects }) => objects.remove("clusterinformations", "default"),
    says: (install) => [has(install, "Kubespray") ? /Kubespray|cluster\.yml/ : install.agent],
  },
  {
    name: "cni-not-starting",
    whyNot: ({ agent }) => !agent && "Its CNI has no agent.",
    inject(world) {
      crash(world, podOnN2(world, agentName(world.install)), "Failed to start: permission denied");
      world.n2.sandboxError = `plugin type="${world.install.config.type}" failed (add): its agent does not answer`;
    },
    says: ({ agent }) => [`-n ${agent.split("/")[0]} `, agent.split("/")[1]],
  },
  {
    name: "a firewall between the nodes drops the tunnel",
    cause: "tunnel-blocked",
    inject: cutOff,
    says: ({ tunnel: { port } }) => [port ? `UDP ${port}` : /protocol 4/],
  },
  {
    name: "tunnel-needs-traffic",
    whyNot: notIpip,
    inject({ filters }) {
      const sent = new Set();
      filters.push(
        ({ tunnelled, from, to }) => tunnelled && !sent.add(from.name + to.name).has(to.name + from.name),
      );
    },
  },
  {
    name: "bgp-down",
    whyNot: ({ bgp }) => !bgp && "It runs no BGP.",
    inject({ filters, n1, n2 }) {
      n1.route = n1.route.filter(({ dst }) => dst !== n2.block);
      n2.route = n2.route.filter(({ dst }) => dst !== n1.block);
      filters.push(
        (packet) => touches(packet, n1) && touches(packet, n2) && (packet.tunnelled || packet.port === 179),
      );
    },
    says: () => ["179/tcp"],
  },
  {
    name: "tunnel-device-drift",
    whyNot: (install) => !notIpip(install) && "IP-in-IP has no VXLAN or Geneve device.",
    inject: takeTunnelDown,
    says: (install) => [install.tunnel.device, agentOrUnit(install)],
  },
  {
    name: "tunnel-peer-drift",
    whyNot: ({ tunnel }) => !tunnel.peersInKernel && "The kernel's FDB does not hold its peers.",
    inject({ filters, n2, n3 }) {
      n2.fdb = n2.fdb.filter(({ dst }) => dst !== n3.address);
      filters.push((packet) => packet.tunnelled && touches(packet, n2) && touches(packet, n3));
    },
    says: (install) => [agentOrUnit(install)],
  },
  {
    name: "network-manager-takeover",
    whyNot: (install) =>
      has(install, "shell")
        ? !notIpip(install) && "IP-in-IP has no VXLAN or Geneve device."
        : "Talos has no such service.",
    inject(world) {
      takeTunnelDown(world);
      world.n2.managed = world.install.tunnel.device;
    },
    says: (install) => [install.tunnel.device, agentOrUnit(install)],
  },
  {
    name: "checksum-offload",
    whyNot: ({ offloadOff }) => Boolean(offloadOff) && "Its chart turns the offload off.",
    inject: ({ filters, n2 }) =>
      filters.push((packet) => {
        if (!packet.tunnelled || !touches(packet, n2) || packet.kind === "icmp") return false;
        if (packet.from === n2)
          packet.to.counters.badChecksums[packet.address === packet.to.podAddress ? "pod" : "host"]++;
        return true;
      }),
    says: ({ tunnel, settings }) => [tunnel.device, settings.offload],
  },
  {
    name: "mtu-too-large",
    inject: ({ filters }) => filters.push(({ from, to, onWire }) => from !== to && onWire > 1400),
    says: ({ settings, podMtu }) => [podMtu === 1480 ? "1380" : /1350|1400/, settings.mtu],
  },
  {
    name: "wrong-interface",
    whyNot: ({ publishes }) => !publishes && "It tunnels to the Node's own address.",
    inject(world) {
      const { objects, install, machines, n2 } = world;
      const nat = "10.0.2.15";
      objects.edit("nodes", "n2", { metadata: { annotations: install.publishes(nat) } });
      n2.link.push({ ...n2.link[0], ifname: "eth1", address: "08:00:27:00:00:02" });
      n2.addr.push({ ifname: "eth1", addr_info: [{ local: nat, prefixlen: 24 }] });
      const data = tunnelOf(world, n2).linkinfo.info_data;
      if (data?.local) Object.assign(data, { local: nat, link: "eth1" });
      for (const entry of machines.flatMap(({ fdb }) => fdb)) if (entry.dst === n2.address) entry.dst = nat;
      cutOff(world);
    },
    says: ({ settings }) => [settings.address],
  },
  {
    name: "ip-forward-off",
    whyNot: pastTheKernel,
    inject({ filters, n2 }) {
      for (const key of Object.keys(n2.sysctls)) if (key.includes("forward")) n2.sysctls[key] = 0;
      const isOwn = (address: string) => n2.addr.some(({ addr_info }) => addr_info[0].local === address);
      filters.push(({ from, to, side, address }) =>
        from === n2 ? side === "pod" && !isOwn(address) : to === n2 && !isOwn(address),
      );
    },
    says: (install) => ["net.ipv4.ip_forward", !has(install, "shell") && /machineconfig/],
  },
  {
    name: "bridge-nf-off",
    whyNot: ({ bridged }) => !bridged && "Its pods are on no Linux bridge.",
    inject({ filters, n1 }) {
      n1.sysctls["net/bridge/bridge-nf-call-iptables"] = 0;
      filters.push(
        ({ viaService, side, from, to, address }) =>
          viaService && side === "pod" && from === n1 && to === n1 && address !== n1.address,
      );
    },
    says: (install) => ["cni0", !has(install, "shell") && /machineconfig/],
  },
  {
    name: "conntrack-full",
    whyNot: ({ proxy }) => !proxy && "Its pods' connections are tracked in an eBPF map.",
    inject({ n2 }) {
      n2.sysctls["net/netfilter/nf_conntrack_count"] = 131_072;
    },
    // k3s and RKE2 start kube-proxy with conntrack-max-per-core=0.
    says: ({ proxy }) => [proxy.listens === "127.0.0.1" ? "kube-proxy-arg" : "maxPerCore"],
  },
  {
    name: "duplicate-ip",
    inject({ n2 }) {
      n2.rivals = ["00:50:56:ab:cd:ef"];
    },
  },
  {
    name: "duplicate-mac",
    inject({ filters, n2, n3 }) {
      n3.link[0].address = n2.mac;
      filters.push((packet) => touches(packet, n2) && touches(packet, n3));
    },
  },
  {
    name: "leftover-cni-config",
    whyNot: ({ exclusive }) => Boolean(exclusive) && "Its agent renames the configs of other CNIs.",
    inject({ install, n2 }) {
      n2.files[`${install.cniFolder}/00-weave.conflist`] =
        '{"name":"weave","plugins":[{"type":"weave-net"}]}';
      n2.sandboxError = `plugin type="weave-net" failed (add): failed to find plugin "weave-net" in path [${install.cniPrograms}]`;
    },
    says: ({ cniFolder, config }) => [`${cniFolder}/00-weave.conflist`, config.file],
  },
  {
    name: "cni-token-expired",
    whyNot: ({ tokenFile }) => !tokenFile && "Its plugin holds no token.",
    inject({ n2 }) {
      n2.filesWrittenAt = Date.now() - 2 * DAY;
      n2.sandboxError =
        'plugin type="calico" failed (add): error getting ClusterInformation: connection is unauthorized: Unauthorized';
    },
    says: (install) => [`${install.cniFolder}/${install.tokenFile}`, agentName(install)],
  },
  {
    name: "ipam-leaked",
    whyNot: ({ ipam }) =>
      ipam === "cilium" && "Its agent keeps no leases: it rebuilds its addresses from its endpoints.",
    inject: (world) => fillAddresses(world, false),
    says: ({ ipam, config }) => [
      ipam === "host-local" ? `/var/lib/cni/networks/${config.name}` : "calicoctl",
    ],
  },
  {
    name: "ipam-exhausted",
    inject: (world) => fillAddresses(world, true),
    says: (install) => [
      has(install, "Tigera operator")
        ? "Installation"
        : install.ipam === "calico-ipam"
          ? "IPPool"
          : "maxPods",
    ],
  },
  {
    name: "kube-proxy hangs",
    cause: "kube-proxy-down",
    whyNot: ({ proxy }) => !proxy && "eBPF replaces kube-proxy.",
    inject(world) {
      staleRules(world);
      world.n2.proxy = "stuck";
    },
    says: (install) => [
      {
        DaemonSet: "kube-system/kube-proxy-",
        "static pod": `${install.crictl[0]} stop`,
        "in process": `systemctl restart ${kubeletUnit(install)}`,
      }[install.proxy.runs],
    ],
  },
  {
    name: "kube-proxy crashes",
    cause: "kube-proxy-down",
    whyNot: ({ proxy }) => (!proxy || proxy.runs === "in process") && "It has no kube-proxy pod.",
    inject(world) {
      staleRules(world);
      world.n2.proxy = "gone";
      crash(world, podOnN2(world, "kube-proxy"), "command failed: too many open files");
    },
    says: () => ["kubectl -n kube-system logs kube-proxy-"],
  },
  {
    name: "CoreDNS hangs",
    cause: "coredns-down",
    inject: ({ filters, n1 }) =>
      filters.push(({ kind, address }) => kind.startsWith("dns") && address === n1.at(53)),
    says: ({ dns }) => [`kube-system/${dns.name}-`],
  },
  {
    name: "CoreDNS is scaled to zero",
    cause: "coredns-down",
    inject(world) {
      const { objects, install } = world;
      for (const { metadata } of podsOf(world, install.dns.name))
        objects.remove("pods", `kube-system/${metadata.name}`);
      objects.edit("deployments", `kube-system/${install.dns.name}`, { spec: { replicas: 0 } });
      withoutDnsEndpoints(world);
    },
    says: ({ dns }) => [`kube-system/${dns.service}`],
  },
  {
    name: "dns-loop",
    inject(world) {
      const log =
        '[FATAL] plugin/loop: Loop (127.0.0.1:55953 -> :53) detected for zone ".", see https://coredns.io/plugins/loop';
      for (const pod of podsOf(world, world.install.dns.name)) crash(world, pod, log);
      withoutDnsEndpoints(world);
    },
    says: (install) => [install.dns.name, install.resolvers],
  },
  {
    name: "nodelocaldns-down",
    whyNot: ({ cache }) => !cache && "It runs no DNS cache.",
    inject: ({ filters, install, n2 }) =>
      filters.push(({ from, address }) => from === n2 && address === install.cache),
    says: ({ cache }) => [cache, "kube-system/nodelocaldns-"],
  },
  {
    name: "kubelet-stopped",
    whyUnsure: noShell,
    inject(world) {
      silenceKubelet(world);
      world.n2.units[world.n2.unitNames.kubelet] = "stopped";
    },
    says: (install) => [
      has(install, "shell") ? `${kubeletUnit(install)} is not running` : /talosctl.* service kubelet/,
    ],
  },
  {
    name: "runtime-stopped",
    whyUnsure: (install) =>
      noShell(install) || (!install.units(false).runtime && "Its runtime has no unit of its own."),
    inject({ objects, n2 }) {
      setCondition(objects, "n2", "Ready", RUNTIME_DOWN);
      n2.startsNoPod = true;
      if (n2.unitNames.runtime) n2.units[n2.unitNames.runtime] = "stopped";
    },
    says(install) {
      if (!has(install, "shell")) return [/talosctl.* cri\b/];
      const { runtime, kubelet } = install.units(false);
      return runtime ? [`${runtime} is not running`] : [install.crictl[0], `systemctl restart ${kubelet}`];
    },
  },
  {
    name: "kubelet-cert-expired",
    cause: (install) => (has(install, "shell") ? "kubelet-cert-expired" : "kubelet-stopped"),
    whyUnsure: noShell,
    inject(world) {
      silenceKubelet(world);
      world.n2.certificate = EXPIRED;
    },
    says: (install) =>
      has(install, "shell")
        ? [install.kubeconfig[1], has(install, "kubeadm") ? "kubeadm" : kubeletUnit(install)]
        : ["talosctl"],
  },
  {
    name: "disk-pressure",
    inject({ objects, pages }) {
      setCondition(objects, "n2", "DiskPressure", { status: "True" });
      const proxy = "/api/v1/nodes/n2/proxy";
      pages[`${proxy}/stats/summary`] = JSON.stringify({
        node: { fs: { availableBytes: 2, capacityBytes: 100 } },
      });
      pages[`${proxy}/configz`] = JSON.stringify({
        kubeletconfig: { evictionHard: { "nodefs.available": "10%" } },
      });
    },
    says: (install) =>
      has(install, "shell") ? [`${install.crictl[0]} rmi --prune`, /"what":"images"/] : ["talosctl"],
  },
  {
    name: "clock-skew",
    inject({ put }) {
      for (const name of ["n1", "n2", "n3"]) {
        const spec = { holderIdentity: name, renewTime: iso(Date.now() + (name === "n2" ? 10 * MINUTE : 0)) };
        put(
          object(
            "coordination.k8s.io/v1",
            "Lease",
            `kube-node-lease/${name}`,
            { spec },
            { managedFields: [{ time: iso(Date.now()) }] },
          ),
        );
      }
    },
    says: (install) => [has(install, "shell") ? "chronyc" : "talosctl"],
  },
  {
    name: "csr-pending",
    inject({ put, cluster }) {
      const spec = {
        signerName: "kubernetes.io/kubelet-serving",
        username: "system:node:n2",
        groups: ["system:nodes", "system:authenticated"],
        usages: ["digital signature", "server auth"],
        request: btoa(REQUEST),
      };
      put(object("certificates.k8s.io/v1", "CertificateSigningRequest", "csr-1", { spec }));
      cluster.kube.before.push(({ plural }) => {
        if (/\/(log|healthz)$/.test(plural))
          throw new Failure("unavailable", "remote error: tls: internal error", "");
      });
    },
  },
  {
    name: "cloud-taint-stuck",
    inject: ({ objects }) =>
      objects.edit("nodes", "n2", {
        spec: { taints: [{ key: "node.cloudprovider.kubernetes.io/uninitialized", effect: "NoSchedule" }] },
      }),
  },
];
