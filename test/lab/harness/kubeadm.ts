import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { apiAccess } from "./api-access.ts";
import type { Site } from "./control-plane.ts";
import { buildBareImage, netfilterFiles } from "./image.ts";
import { type LabOptions, startLabWith } from "./lab.ts";
import { type LabNode, labKubeletConfig, type NodeOptions } from "./node.ts";
import { daemon, type Flags, run, sh, until } from "./process.ts";
import { sandbox } from "./sandbox.ts";

export interface KubeadmOptions extends Omit<LabOptions, "controllers" | "dualStack"> {
  /** How many of the nodes, from n1 on, run the control plane and etcd. Three have HAProxy in front. */
  controlPlanes?: 1 | 3;
  /** More fields of the ClusterConfiguration's `networking`, such as `dnsDomain`. */
  networking?: object;
  etcdFlags?: Flags;
  /** The ClusterConfiguration's `etcd.external`. */
  externalEtcd?: object;
}

/** A cluster that the real kubeadm builds, with kube-proxy and CoreDNS, and with no CNI. */
export const startKubeadmLab = (options: KubeadmOptions = {}) =>
  startLabWith(options, (site) => kubeadmControlPlane(site, options));

const apiVersion = "kubeadm.k8s.io/v1beta4";
const apiServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml";

const extraArgs = (values: Flags = {}) =>
  Object.entries(values).map(([name, value]) => ({ name, value: String(value) }));

/** Under the names that kubeadm asks for. Like the real ones, they have no shell. */
async function buildImages() {
  const etcd = join(sandbox.root, "etcd/etcd");
  const versionOf = async (program: string) => /\d+\.\d+\.\d+/.exec(await run([program, "--version"]))[0];
  const [kubernetes, etcdVersion, dns] = await Promise.all(["kubelet", etcd, "coredns"].map(versionOf));
  const tags = { kubernetes: `v${kubernetes}`, etcd: `${etcdVersion}-0`, dns: `v${dns}` };
  const part = (name: string, ...more: string[]) =>
    buildBareImage(`registry.k8s.io/${name}:${tags.kubernetes}`, [`${name}=/usr/local/bin/${name}`, ...more]);
  const archives = await Promise.all([
    ...["kube-apiserver", "kube-controller-manager", "kube-scheduler"].map((name) => part(name)),
    part("kube-proxy", ...netfilterFiles),
    buildBareImage(
      `registry.k8s.io/etcd:${tags.etcd}`,
      ["", "ctl", "utl"].map((suffix) => `${etcd}${suffix}=/usr/local/bin/etcd${suffix}`),
    ),
    buildBareImage(`registry.k8s.io/coredns/coredns:${tags.dns}`, ["coredns=/coredns"], {
      Entrypoint: ["/coredns"],
    }),
  ]);
  return { tags, archives };
}

const loadBalancer = (address: string, servers: string[]) => `
defaults
  mode tcp
  maxconn 500
  timeout connect 2s
  timeout client 1h
  timeout server 1h
  retries 3
  option redispatch 1
listen kube-apiserver
  bind ${address}:6443
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 5s downinter 1s rise 1
${servers.map((server, index) => `  server n${index + 1} ${server}:6443`).join("\n")}
`;

async function kubeadmControlPlane(site: Site, options: KubeadmOptions) {
  const { name, dir, address, nodeAddress } = site;
  const { controlPlanes = 1 } = options;
  const endpoint = `${controlPlanes > 1 ? address : nodeAddress(1)}:6443`;
  const { access, accessFlags } = await apiAccess(dir, `https://${endpoint}`);
  const { ca, kube, file } = access;
  const { tags, archives } = await buildImages();
  const token = `${randomBytes(3).toString("hex")}.${randomBytes(8).toString("hex")}`;
  const certificateKey = randomBytes(32).toString("hex");
  const serverAddresses = Array.from({ length: controlPlanes }, (_, index) => nodeAddress(index + 1));

  // The site's resolver knows example.com, and no other name.
  const services = [
    daemon(`${name}-resolver`, [
      ..."dnsmasq --keep-in-foreground --conf-file=/dev/null --no-resolv --no-hosts --pid-file=".split(" "),
      ...["--bind-interfaces", `--listen-address=${address}`, "--local=/#/"],
      "--host-record=example.com,198.18.255.1",
    ]),
  ];
  if (controlPlanes > 1) {
    const config = file("haproxy.cfg", loadBalancer(address, serverAddresses));
    services.push(daemon(`${name}-haproxy`, ["haproxy", "-db", "-f", config]));
  }

  // A lease that a busy machine fails to renew would end the process that holds it.
  const patientLeader = { "leader-elect-lease-duration": "60s", "leader-elect-renew-deadline": "50s" };
  const clusterConfigs = [
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: tags.kubernetes,
      controlPlaneEndpoint: endpoint,
      networking: { podSubnet: site.podCidr, serviceSubnet: site.serviceCidr, ...options.networking },
      etcd: options.externalEtcd
        ? { external: options.externalEtcd }
        : { local: { imageTag: tags.etcd, extraArgs: extraArgs(options.etcdFlags) } },
      dns: { imageTag: tags.dns },
      apiServer: {
        certSANs: options.apiServerAddresses,
        extraArgs: extraArgs({ ...accessFlags, ...options.apiServerFlags }),
        extraVolumes: [{ name: "lab", hostPath: dir, mountPath: dir }],
        extraEnvs: [{ name: "GOGC", value: "400" }],
      },
      controllerManager: {
        // The lab gives each node its block.
        extraArgs: extraArgs({
          "allocate-node-cidrs": false,
          ...patientLeader,
          ...options.controllerManagerFlags,
        }),
      },
      scheduler: { extraArgs: extraArgs(patientLeader) },
    },
    { ...labKubeletConfig, ...options.kubeletConfig },
    {
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      oomScoreAdj: 0,
      // Zero leaves the machine-wide limit alone.
      conntrack: { maxPerCore: 0 },
    },
  ];

  /** Writes kubeadm's config on the node, and gives the command that uses it. */
  async function configure(node: LabNode, verb: "init" | "join", own: NodeOptions, fields: object) {
    const directory = "/etc/kubeadm/patches";
    await node.write("/etc/resolv.conf", `nameserver ${address}\n`);
    await node.write(`${directory}/kubeletconfiguration+merge.json`, JSON.stringify(own.kubeletConfig ?? {}));
    await node.systemctl("enable", "--no-reload", "kubelet");
    const config = {
      apiVersion,
      kind: verb === "init" ? "InitConfiguration" : "JoinConfiguration",
      patches: { directory },
      nodeRegistration: {
        imagePullPolicy: "Never",
        // The kernel's config is not there to be read, and Debian's etcd is some patch releases older than kubeadm likes.
        ignorePreflightErrors: ["SystemVerification", "NumCPU", "Swap", "ExternalEtcdVersion"],
        kubeletExtraArgs: extraArgs({
          "node-ip": node.address,
          "housekeeping-interval": "1m",
          ...own.kubeletFlags,
        }),
      },
      ...fields,
    };
    const documents = [config, ...(verb === "init" ? clusterConfigs : [])];
    await node.write("/etc/kubeadm/config.yaml", documents.map((one) => JSON.stringify(one)).join("\n---\n"));
    return ["kubeadm", verb, "--config", "/etc/kubeadm/config.yaml"];
  }

  async function init(node: LabNode, own: NodeOptions) {
    await node.sh(`install -D -m 600 -t /etc/kubernetes/pki ${ca.certFile} ${ca.keyFile}`);
    const command = await configure(node, "init", own, { bootstrapTokens: [{ token }], certificateKey });
    await node.run([...command, ...(controlPlanes > 1 ? ["--upload-certs"] : [])]);
    // conda-forge's CoreDNS is older than the cache plugin's "disable".
    const path = "/api/v1/namespaces/kube-system/configmaps/coredns";
    const { Corefile } = (await kube.get(path)).data;
    await kube.patch(path, { data: { Corefile: Corefile.replace(/^ *disable .*\n/gm, "") } });
  }

  const prepareJoin = (node: LabNode, own: NodeOptions = {}, fields = {}) =>
    configure(node, "join", own, {
      discovery: { bootstrapToken: { token, apiServerEndpoint: endpoint, unsafeSkipCAVerification: true } },
      ...fields,
    });

  const servers: LabNode[] = [];
  const finished = new Set<string>();
  const failed = new AbortController();

  async function enrol(node: LabNode, own: NodeOptions) {
    // Pods reach the site's resolver with their own addresses.
    await sh(`ip route replace ${node.podBlock} via ${node.address}`);
    const rank = serverAddresses.indexOf(node.address);
    if (rank >= 0) servers[rank] = node;
    // etcd takes one new member at a time.
    const before = serverAddresses[Math.max(rank - 1, 0)];
    try {
      if (rank === 0) await init(node, own);
      else {
        await until("the control plane", () => finished.has(before) || failed.signal.aborted, 480_000);
        failed.signal.throwIfAborted();
        await node.run(await prepareJoin(node, own, rank > 0 ? { controlPlane: { certificateKey } } : {}));
      }
      finished.add(node.address);
    } catch (error) {
      if (rank >= 0) failed.abort(error);
      throw error;
    }
  }

  const onServers = (script: string) => Promise.all(servers.map((server) => server.sh(script)));

  return {
    ...access,
    images: archives,
    enrol,
    /** Readies a machine of `addMachine`, and gives the `kubeadm join` command for the test to run there. */
    prepareJoin,
    /** The nodes that run the control plane. */
    servers,
    async stopApiServer() {
      await onServers(`mv ${apiServerManifest} /etc/kubeadm`);
      await until("the API servers to end", () => onServers("! pgrep -x kube-apiserver"));
    },
    async startApiServer() {
      await onServers(`mv /etc/kubeadm/kube-apiserver.yaml ${apiServerManifest}`);
      await until("an API server to answer", () => kube.get("/readyz"));
    },
    stop: () => Promise.all(services.map((service) => service.stop())),
  };
}
