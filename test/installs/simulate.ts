// Builds the simulation of a profile: three nodes, of which n1 is the control plane.
import { SimulatedCluster } from "../../functions/demo/simulation/cluster.ts";
import { GATEWAY, numberedHost } from "../../functions/demo/simulation/hosts.ts";
import { simulateReadiness } from "../../functions/demo/simulation/readiness.ts";
import { HOUR } from "../../shared/domain/time.ts";
import { answerCommands } from "./commands.ts";
import { configMap, daemonSet, held, object, UP, volumes } from "./profiles/parts.ts";

const COREFILE =
  ".:53 {\n    errors\n    kubernetes cluster.local\n    forward . /etc/resolv.conf\n    loop\n}\n";
const DNS_LABELS = { "k8s-app": "kube-dns" };

function hostOf({ pods: [prefix, first], blockBits }, number: number) {
  // Calico picks its blocks anywhere in the pool, whatever range the Node was given.
  const third = first + number - 1;
  const at = (last: number) => `${prefix}.${blockBits === 24 ? third : third + 20}.${last}`;
  const podCIDR = `${prefix}.${third}.0/24`;
  return { ...numberedHost(number), at, podCIDR, block: `${at(0)}/${blockBits}`, podAddress: at(10) };
}

/** All that commands on a node can see. Faults change it. */
function machineOf(install, host, hosts) {
  const own = install.tables(
    host,
    hosts.filter((peer) => peer !== host),
  );
  const link = [{ ifname: "eth0", flags: UP, mtu: 1500, address: host.mac }, ...own.link];
  const { file, name, type } = install.config;
  const files = {
    [`${install.cniFolder}/${file}`]: JSON.stringify({ name, plugins: [{ type }, { type: "portmap" }] }),
    [install.kubeconfig[0]]: `client-certificate: ${install.kubeconfig[1]}`,
    ...Object.fromEntries(
      [`${install.cniPrograms}/${type}`, ...(install.files ?? [])].map((path) => [path, ""]),
    ),
    ...(install.tokenFile && { [`${install.cniFolder}/${install.tokenFile}`]: "" }),
  };
  const unitNames = install.units(host.name === "n1");
  return {
    ...host,
    neigh: [],
    fdb: [],
    ...own,
    link,
    addr: [held("eth0", `${host.address}/24`), ...own.addr],
    route: [
      { dst: "default", gateway: GATEWAY, dev: "eth0" },
      { dst: "198.18.0.0/24", dev: "eth0" },
      ...own.route,
    ],
    files,
    filesWrittenAt: Date.now() - 6 * HOUR,
    unitNames,
    units: Object.fromEntries(Object.values(unitNames).map((unit) => [unit, "running"])),
    sysctls: {
      "net/ipv4/ip_forward": 1,
      "net/bridge/bridge-nf-call-iptables": 1,
      "net/netfilter/nf_conntrack_count": 1200,
      "net/netfilter/nf_conntrack_max": 131_072,
      ...Object.fromEntries(link.map(({ ifname }) => [`net/ipv4/conf/${ifname}/forwarding`, 1])),
    },
    sandboxes: [],
    proxy: install.proxy ? "healthy" : "gone",
    /** Service addresses for which it has no rule. */
    staleRules: [],
    counters: { rx: 0, tx: 0, badChecksums: { host: 0, pod: 0 }, conntrackDrops: 0 },
  };
}

export function runningPod(id: string, host, { podIP, labels, owner, container, ...spec }) {
  const status = {
    phase: "Running",
    podIP,
    conditions: [{ type: "Ready", status: "True" }],
    containerStatuses: [
      { name: container.name, ready: true, containerID: "containerd://5c1", state: { running: {} } },
    ],
  };
  const ownerReferences = owner && [{ apiVersion: "v1", uid: "owner", controller: true, ...owner }];
  const body = { spec: { nodeName: host.name, containers: [container], ...spec }, status };
  return object("v1", "Pod", id, body, { labels, ownerReferences });
}

/** `endpoints` are pairs of a node and an address. */
export function service(id: string, clusterIP: string, [port, target], endpoints, marks = {}) {
  const slice = {
    ports: [{ name: "main", port: target }],
    endpoints: endpoints.map(([nodeName, address]) => ({
      nodeName,
      addresses: [address],
      conditions: { ready: true },
    })),
  };
  return [
    object(
      "v1",
      "Service",
      id,
      { spec: { clusterIP, ports: [{ name: "main", port, protocol: "TCP" }] } },
      marks,
    ),
    object("discovery.k8s.io/v1", "EndpointSlice", id, slice, {
      labels: { "kubernetes.io/service-name": id.split("/")[1] },
    }),
  ];
}

function dnsObjects({ dns, cache, services }, hosts) {
  const marks = { ...dns.marks, labels: { ...DNS_LABELS, ...dns.marks.labels } };
  const servers = hosts.slice(0, dns.replicas);
  const pods = servers.map((host) =>
    runningPod(`kube-system/${dns.name}-7db6d8ff4d-${host.name}`, host, {
      podIP: host.at(53),
      labels: DNS_LABELS,
      owner: { kind: "ReplicaSet", name: `${dns.name}-7db6d8ff4d` },
      container: { name: "coredns" },
      volumes: volumes(dns.name),
    }),
  );
  const endpoints = servers.map((host) => [host.name, host.at(53)]);
  const cachePod = {
    containers: [{ name: "node-cache", args: ["-localip", cache] }],
    volumes: volumes("nodelocaldns"),
  };
  return [
    ...pods,
    ...service(`kube-system/${dns.service}`, `${services}.${dns.host}`, [53, 53], endpoints, marks),
    object(
      "apps/v1",
      "Deployment",
      `kube-system/${dns.name}`,
      { spec: { replicas: dns.replicas, template: {} } },
      marks,
    ),
    configMap(`kube-system/${dns.name}`, { Corefile: COREFILE }, dns.configMarks ?? dns.marks),
    ...(cache
      ? [
          configMap("kube-system/nodelocaldns", { Corefile: COREFILE }, dns.configMarks),
          daemonSet("kube-system/nodelocaldns", { "k8s-app": "node-local-dns" }, cachePod, {
            labels: { ...DNS_LABELS, "addonmanager.kubernetes.io/mode": "Reconcile" },
          }),
        ]
      : []),
  ];
}

function proxyObjects({ proxy }, hosts) {
  const container = { name: "kube-proxy", command: ["kube-proxy"] };
  if (proxy?.runs === "DaemonSet")
    return [daemonSet("kube-system/kube-proxy", { "k8s-app": "kube-proxy" }, { containers: [container] })];
  if (proxy?.runs !== "static pod") return [];
  return hosts.map((host) =>
    runningPod(`kube-system/kube-proxy-${host.name}`, host, {
      podIP: host.address,
      hostNetwork: true,
      labels: { component: "kube-proxy", tier: "control-plane" },
      owner: { kind: "Node", name: host.name },
      container: {
        ...container,
        args: [`--healthz-bind-address=${proxy.listens}`, `--proxy-mode=${proxy.mode}`],
      },
    }),
  );
}

/** `inject` breaks it. */
export function simulateInstall(install, inject = (_world) => {}) {
  const cluster = new SimulatedCluster({ cni: "none", nodes: 0 });
  simulateReadiness(cluster);
  const { objects, kube } = cluster;
  const hosts = [1, 2, 3].map((number) => hostOf(install, number));
  for (const host of hosts) {
    cluster.addNode(host);
    const marks = install.nodeMarks(host.name === "n1");
    const annotations = {
      ...marks.annotations,
      ...install.annotations?.(host),
      ...install.publishes?.(host.address),
    };
    objects.edit("nodes", host.name, {
      metadata: { ...marks, annotations },
      spec: { podCIDR: host.podCIDR, podCIDRs: [host.podCIDR] },
      status: { nodeInfo: { ...install.nodeInfo, containerRuntimeVersion: install.runtime } },
    });
  }
  const put = (...bodies) => bodies.map((body) => objects.put(body));
  put(
    ...install.objects({ podRange: install.pods[2], hosts }),
    ...proxyObjects(install, hosts),
    ...dnsObjects(install, hosts),
    ...service("default/kubernetes", `${install.services}.1`, [443, 6443], [[undefined, hosts[0].address]]),
  );

  // With no random UID, a profile gives the same evidence each time.
  for (const { metadata } of [...objects.all("nodes"), ...objects.all("pods")])
    metadata.uid = `uid-${metadata.name}`;

  const machines = hosts.map((host) => machineOf(install, host, hosts));
  const [n1, n2, n3] = machines;
  /** Each of `filters` is shown every packet, and drops it with true or with the outcome that its sender sees. */
  const world = {
    install,
    cluster,
    objects,
    put,
    machines,
    n1,
    n2,
    n3,
    filters: [],
    pages: {},
    unanswered: [],
  };
  kube.pages.unshift((path) => (path === "/version" ? "{}" : world.pages[path]));
  cluster.commands.splice(0, Infinity, answerCommands(world));
  inject(world);

  // The simulated controller would give pods to DaemonSets that match no node.
  objects.changes.removeAllListeners();
  const status = { observedGeneration: 1, desiredNumberScheduled: 0, numberReady: 0 };
  put(...(install.idleSets ?? []).map((set) => ({ ...set, status })));
  return world;
}
