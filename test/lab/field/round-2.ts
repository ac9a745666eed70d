import { echoes, startPod } from "../harness/pods.ts";
import { until } from "../harness/process.ts";
import { inFabric } from "../network/overlay-faults.ts";
import { flannelConflist, flannelTunnel } from "../stand-ins/flannel.ts";
import type { Report } from "./report.ts";
import { KUBELET_CONFIG, manifest, RESTART_KUBELET, SYSTEM, type World } from "./world.ts";

export const CONFLIST = "/etc/cni/net.d/10-flannel.conflist";
const CONTAINERD_CONFIG = "/etc/containerd/config.toml";

/** Whether the client reaches a new pod on n3. */
export async function podsTalk({ lab, client }: World) {
  const pod = await startPod(lab, "n3", { name: `echo-${Date.now()}` });
  const answers = until("an echo", () => echoes(client, pod.address), 4000);
  return answers.finally(pod.delete);
}

export async function logsOn({ lab, kube }: World, node: string) {
  const query = `labelSelector=k8s-app%3Dkube-proxy&fieldSelector=spec.nodeName%3D${node}`;
  const [{ metadata }] = await kube.list(`${SYSTEM}/pods?${query}`);
  return lab.kubectl("logs", "-n", "kube-system", metadata.name, "--request-timeout=8s");
}

/** The reporters' API servers looked a kubelet up by its host name. */
async function dialByName(world: World, moreHosts: string) {
  const n1 = world.lab.node("n1");
  const hosts = `${world.lab.node("n2").address} n2\\n${moreHosts}`;
  await world.edit("n1", "/etc/hosts", `printf '${hosts}' >>$file`);
  await world.editManifest("kube-apiserver", "s/(address-types=).*/\\1Hostname,InternalIP/");
  await until("the new API server", () =>
    n1.sh("ps -C kube-apiserver -o args | grep address-types=Hostname"),
  );
  await until("another node's logs", () => logsOn(world, "n2"));
}

const onFlannel: Report[] = [
  {
    name: "kubelet-unknown-flag",
    url: "https://github.com/sttts/kubernetes-dind-cluster/pull/8",
    cause: "The kubelet is given a flag that its version no longer has.",
    ask: "diagnose --node n3",
    inject: ({ edit }) =>
      edit(
        "n3",
        "/var/lib/kubelet/kubeadm-flags.env",
        `sed -i 's/="/&--allow-privileged=true /' $file`,
        RESTART_KUBELET,
      ),
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "flannel-route-missing",
    url: "https://github.com/flannel-io/flannel/issues/1531",
    cause: "One node lacks Flannel's route to one peer, until Flannel restarts there.",
    ask: "diagnose",
    inject({ lab, change }) {
      const { podBlock } = lab.node("n3");
      const route = `${podBlock} via ${podBlock.split("/")[0]} dev ${flannelTunnel.device} onlink`;
      return change("n2", `ip route del ${podBlock}`, `ip route replace ${route}`);
    },
    works: podsTalk,
  },
  {
    name: "kubelet-config-broken",
    url: "https://github.com/rancher/rke2/issues/3063",
    cause: "The kubelet cannot parse its config file.",
    ask: "diagnose --node n3",
    inject: ({ edit }) => edit("n3", KUBELET_CONFIG, "echo '  maxPods: 200' >>$file", RESTART_KUBELET),
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "forward-policy-drop",
    url: "https://github.com/rootsongjc/kubernetes-handbook/issues/6",
    cause: "The policy of the node's FORWARD chain is DROP.",
    ask: "diagnose --node n3",
    inject: ({ change }) => change("n3", "iptables -P FORWARD DROP", "iptables -P FORWARD ACCEPT"),
    works: podsTalk,
  },
  {
    name: "kubelet-exited-cleanly",
    url: "https://github.com/bottlerocket-os/bottlerocket/pull/2774",
    cause: "The kubelet exited with 0, and its unit restarts it only on a failure.",
    ask: "diagnose --node n3",
    async inject({ change, edit }) {
      await change("n3", "true", "systemctl start kubelet");
      const unit = "/usr/lib/systemd/system/kubelet.service";
      await edit("n3", unit, "sed -i s/^Restart=.*/Restart=on-failure/ $file", "systemctl daemon-reload");
      await change("n3", "kill $(systemctl show kubelet --value -p MainPID)", "true");
    },
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "forwarding-never-set",
    url: "https://github.com/Azure/acs-engine/issues/3409",
    cause: "net.ipv4.ip_forward is off, since only Docker used to set it.",
    ask: "diagnose",
    async inject({ lab, change }) {
      const forward = (value: number) => `sysctl -qw net.ipv4.ip_forward=${value}`;
      for (const { name } of lab.nodes) await change(name, forward(0), forward(1));
    },
    works: podsTalk,
  },
  {
    name: "pod-range-full",
    url: "https://github.com/k3s-io/k3s/issues/5885",
    cause: "No address is free in the node's pod range.",
    ask: "diagnose --node n3",
    async inject({ lab, kube, change }) {
      const live = (await kube.list("/api/v1/pods")).map(({ status }) => status.podIP);
      const free = Array.from({ length: 61 }, (_, index) =>
        lab.node("n3").podBlock.replace("0/26", String(index + 2)),
      ).filter((address) => !live.includes(address));
      await change(
        "n3",
        `cd /var/lib/cni/networks/cbr0; for file in ${free.join(" ")}; do printf 'dead0%s\\r\\neth0' $file >$file; done`,
        "grep -l ^dead0 /var/lib/cni/networks/cbr0/* | xargs rm",
      );
    },
    works: (world) => world.podStarts("n3"),
  },
  {
    name: "tunnel-firewalled",
    url: "https://github.com/flannel-io/flannel/issues/481",
    cause: "A firewall that nobody meant to be there stops Flannel's traffic.",
    ask: "diagnose",
    inject({ change }) {
      const rule = `INPUT -p udp --dport ${flannelTunnel.port} -j DROP`;
      return change("n3", `iptables -I ${rule}`, `iptables -D ${rule}`);
    },
    works: podsTalk,
  },
  {
    name: "pause-image-absent",
    url: "https://github.com/pires/kubernetes-vagrant-coreos-cluster/issues/46",
    cause: "The pause image is not on the node, and the runtime does not get it.",
    ask: "diagnose --pod default/fresh",
    inject: ({ edit }) =>
      edit(
        "n3",
        CONTAINERD_CONFIG,
        `sed -i 's|sandbox_image = .*|sandbox_image = "lab.invalid/pause:3.10"|' $file`,
        "systemctl restart containerd",
      ),
    works: (world) => world.podStarts("n3"),
  },
  {
    name: "dns-loop",
    url: "https://github.com/easzlab/kubeasz/issues/355",
    cause: "The nodes' resolv.conf names a loopback address, so CoreDNS forwards to itself.",
    ask: "diagnose",
    async inject({ lab, edit, undo, restartPods }) {
      undo(() => restartPods("kube-dns"));
      for (const { name } of lab.nodes)
        await edit(name, "/etc/resolv.conf", "echo nameserver 127.0.0.1 >$file");
      await restartPods("kube-dns");
    },
    works: (world) => world.resolves("example.com"),
  },
  {
    name: "cri-disabled",
    url: "https://github.com/kubernetes/kubernetes/issues/111591",
    cause: "containerd's config disables its CRI plugin.",
    ask: "diagnose --node n3",
    inject: ({ edit }) =>
      edit(
        "n3",
        CONTAINERD_CONFIG,
        `echo 'disabled_plugins = ["cri"]' >$file`,
        `systemctl restart containerd; ${RESTART_KUBELET}`,
      ),
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "server-name-not-in-certificate",
    url: "https://github.com/kubestellar/kubeflex/pull/76",
    cause: "The controller manager calls the API server by a name that its certificate lacks.",
    ask: "diagnose",
    inject: (world) =>
      world.editManifest(
        "kube-controller-manager",
        "s|^( +- )kube-controller-manager$|&\\n\\1--master=https://localhost:6443|",
      ),
    works: (world) => world.controllersWork(),
  },
  {
    name: "stale-pod-range",
    url: "https://github.com/OpenTTD/website/issues/93",
    cause: "Flannel has given the node a new range, and its bridge still hands out the old one.",
    ask: "diagnose",
    async inject({ lab, edit, undo, restartPods }) {
      const old = flannelConflist({ ...lab.node("n3"), podBlocks: ["198.19.9.0/26"] });
      undo(() => restartPods("kube-dns"));
      await edit("n3", CONFLIST, `echo '${old}' >$file`, "ip link del cni0 || true");
      await restartPods("kube-dns");
    },
    works: podsTalk,
  },
  {
    name: "node-dead",
    url: "https://github.com/ghkdqhrbals/spring-chatting-server/issues/248",
    cause: "The pod's node is dead, so the pod stays Terminating.",
    ask: "diagnose --pod default/stuck",
    async inject({ lab, kube, undo }) {
      const path = "/api/v1/namespaces/default/pods/stuck";
      await startPod(lab, "n3", { name: "stuck" });
      await lab.node("n3").powerOff();
      undo(() => kube.delete(`${path}?gracePeriodSeconds=0`).then(lab.node("n3").powerOn));
      await kube.delete(`${path}?gracePeriodSeconds=5`);
    },
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "nic-down",
    url: "https://github.com/flannel-io/flannel/issues/2008",
    cause: "The node's network interface is down, so nothing reaches the node.",
    ask: "diagnose --node n3",
    async inject({ lab, undo }) {
      undo(lab.node("n3").reboot);
      await lab.node("n3").sh("ip link set eth0 down");
    },
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "hosts-entry-wrong",
    url: "https://github.com/canonical/microk8s/issues/1369",
    cause: "/etc/hosts gives the API server a wrong address for the node's name, so logs and exec fail.",
    ask: "diagnose --node n3",
    inject: (world) => dialByName(world, `${world.lab.nodeAddress(80)} n3\\n`),
    works: (world) => logsOn(world, "n3"),
  },
  {
    name: "node-name-unresolved",
    url: "https://github.com/rancher/rancher/issues/4384",
    cause: "The API server cannot resolve the node's name, so logs and exec fail.",
    ask: "diagnose --node n3",
    inject: (world) => dialByName(world, ""),
    works: (world) => logsOn(world, "n3"),
  },
  {
    name: "etcd-not-started",
    url: "https://github.com/kubernetes/website/issues/1590",
    cause: "etcd has not been started. Here it has no manifest.",
    ask: "diagnose --host n1",
    inject: ({ edit }) => edit("n1", manifest("etcd"), "rm $file"),
    works: (world) => world.apiAnswers(),
  },
  {
    name: "no-cni",
    url: "https://github.com/jonlangemak/ansible_kubernetes/issues/6",
    cause: "No CNI has been installed, so every node stays NotReady.",
    ask: "diagnose",
    async inject({ lab, kube }) {
      await kube.delete("/apis/apps/v1/namespaces/kube-system/daemonsets/kube-flannel-ds");
      await kube.delete(`${SYSTEM}/configmaps/kube-flannel-cfg`);
      const keys = ["backend-type", "backend-data", "public-ip"];
      const annotations = Object.fromEntries(keys.map((key) => [`flannel.alpha.coreos.com/${key}`, null]));
      for (const node of lab.nodes) {
        await kube.patch(`/api/v1/nodes/${node.name}`, { metadata: { annotations } });
        await node.sh(`rm ${CONFLIST} /opt/cni/bin/flannel; ip link del ${flannelTunnel.device}`);
      }
    },
    works: (world) => world.nodeReady("n3"),
    final: true,
  },
];

export const round2: Report[] = [
  ...onFlannel.map((report) => ({ ...report, cluster: "flannel" as const })),
  {
    name: "bgp-port-blocked",
    url: "https://github.com/labring/sealos/issues/1023",
    cause: "A filter between the nodes blocks TCP 179, so Calico's BGP sessions stay down.",
    cluster: "bgp",
    ask: "diagnose",
    async inject(world) {
      const filter = inFabric("bgp", () => "tcp sport . tcp dport { 179 . 1-65535, 180-65535 . 179 } drop");
      world.undo(() => filter.heal(world));
      await filter.inject(world);
    },
    works: podsTalk,
    final: true,
  },
];
