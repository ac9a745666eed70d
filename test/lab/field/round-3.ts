import { deployed } from "../harness/daemon-set.ts";
import { condition } from "../harness/kube.ts";
import { PKI } from "../harness/pki.ts";
import { echoPort, startPod } from "../harness/pods.ts";
import { quote, until } from "../harness/process.ts";
import { inFabric } from "../network/overlay-faults.ts";
import { flannelConflist } from "../stand-ins/flannel.ts";
import type { Report } from "./report.ts";
import { clusterDns } from "./round-1.ts";
import { CONFLIST, logsOn, podsTalk } from "./round-2.ts";
import { KUBELET_CONFIG, RESTART_KUBELET, SYSTEM, type World } from "./world.ts";

const API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices";
/** Inside a node this is the node's own cgroup, so a limit there holds for nothing else. */
const PIDS = "/sys/fs/cgroup/pids";

const LEAK_THREADS = `
import threading, time
while True:
    try: threading.Thread(target=time.sleep, args=(1e6,)).start()
    except RuntimeError: time.sleep(0.05)
`;

/** Waits for the reporter's error in a node's journal or in its pods' logs. */
function logged({ lab }: World, node: string, error: string) {
  const search = `{ journalctl -o cat --since -1min; cat /var/log/pods/*/*/*.log; } | grep -m 1 ${quote(error)}`;
  return until(`"${error}" on ${node}`, () => lab.node(node).sh(search), 45_000);
}

const addFlag = (world: World, part: string, flag: string) =>
  world.editManifest(part, `s|^( +- )${part}$|&\\n\\1${flag}|`);

const setKubelet = ({ edit }: World, settings: Record<string, string>) =>
  edit(
    "n3",
    KUBELET_CONFIG,
    Object.entries(settings)
      .map(([key, value]) => `sed -i /^${key}:/d $file; echo '${key}: ${value}' >>$file`)
      .join("\n"),
    RESTART_KUBELET,
  );

const editCorefile = (world: World, from: string, to: string) =>
  world.editConfigMap("coredns", "Corefile", "kube-dns", (text) => text.replace(from, to));

const onFlannel: Report[] = [
  {
    name: "cni-ranges-overlap",
    url: "https://github.com/containerd/containerd/issues/2804",
    cause: "The node's CNI config lists address ranges that overlap.",
    ask: "diagnose --pod default/fresh",
    inject({ lab, edit }) {
      const node = lab.node("n3");
      const twice = flannelConflist({ ...node, podBlocks: [node.podBlock, node.podBlock] });
      return edit("n3", CONFLIST, `echo '${twice}' >$file`);
    },
    works: (world) => world.podStarts("n3"),
  },
  {
    name: "bridge-bypasses-iptables",
    url: "https://github.com/coredns/coredns/issues/1879",
    cause: "net.bridge.bridge-nf-call-iptables is 0, so pods get no answer from a CoreDNS on their own node.",
    ask: "diagnose",
    async inject({ lab, kube, change, undo }) {
      async function placeDns(node: string | null) {
        await kube.patch("/apis/apps/v1/namespaces/kube-system/deployments/coredns", {
          spec: { template: { spec: { nodeSelector: { "kubernetes.io/hostname": node } } } },
        });
        await deployed(lab, "coredns");
      }
      undo(() => placeDns(null));
      await placeDns("n2");
      const set = (value: number) => `sysctl -qw net.bridge.bridge-nf-call-iptables=${value}`;
      for (const { name } of lab.nodes) await change(name, set(0), set(1));
    },
    works: clusterDns,
  },
  {
    name: "corefile-other-domain",
    url: "https://github.com/coredns/coredns/issues/2481",
    cause: "The Corefile serves another domain than the one that the cluster's names are asked under.",
    ask: "diagnose",
    async inject(world) {
      await editCorefile(world, "kubernetes cluster.local", "kubernetes sitecluster.local");
      await until("CoreDNS", () => world.resolves("kubernetes.default.svc.sitecluster.local"), 45_000);
    },
    works: clusterDns,
  },
  {
    name: "corefile-unknown-property",
    url: "https://github.com/coredns/coredns/issues/1265",
    cause: "The Corefile has a property that this version of CoreDNS does not know.",
    ask: "diagnose",
    inject: (world) => editCorefile(world, "pods insecure", `cidrs ${world.lab.serviceCidr}\npods insecure`),
    works: clusterDns,
  },
  {
    name: "runc-not-found",
    url: "https://github.com/canonical/microk8s/issues/2645",
    cause: "containerd's shims find no runc on their PATH.",
    ask: "diagnose --node n3",
    inject: ({ change }) => change("n3", "mv /usr/sbin/runc /root", "mv /root/runc /usr/sbin"),
    works: (world) => world.podStarts("n3"),
  },
  {
    name: "serving-certificate-not-approved",
    url: "https://github.com/opsnull/follow-me-install-kubernetes-cluster/issues/365",
    cause: "The kubelet has no serving certificate, since nobody approves its request for one.",
    ask: "diagnose --node n3",
    async inject(world) {
      world.undo(() => world.kube.delete("/apis/certificates.k8s.io/v1/certificatesigningrequests"));
      await setKubelet(world, { serverTLSBootstrap: "true" });
    },
    works: (world) => logsOn(world, "n3"),
  },
  {
    name: "kubelet-cluster-dns-wrong",
    url: "https://github.com/IshentRas/cookbook-openshift3/issues/93",
    cause: "The kubelets give pods the address of the kubernetes Service as their DNS server.",
    ask: "diagnose",
    async inject({ lab, edit, serviceAddress }) {
      const script = `sed -i 's/^- ${serviceAddress(10)}$/- ${serviceAddress(1)}/' $file`;
      for (const { name } of lab.nodes) await edit(name, KUBELET_CONFIG, script, RESTART_KUBELET);
    },
    async works({ lab }) {
      const pod = await startPod(lab, "n3", { name: `asker-${Date.now()}` });
      const dig = "dig +short +time=1 +tries=1 kubernetes.default.svc.cluster.local".split(" ");
      return /^198\./.test(await lab.kubectl("exec", pod.name, "--", ...dig).finally(pod.delete));
    },
  },
  {
    name: "resolv-conf-missing",
    url: "https://github.com/kubernetes-sigs/kubespray/issues/5689",
    cause: "After a reboot, the resolv.conf that the kubelet is told to use is not there, so no pod starts.",
    ask: "diagnose --node n3",
    async inject(world) {
      await setKubelet(world, { resolvConf: "/run/systemd/resolve/resolv.conf" });
      await world.lab.node("n3").reboot();
      await logged(world, "n3", "resolv.conf: no such file");
    },
    works: (world) => world.podStarts("n3"),
  },
  {
    name: "kubelet-not-executable",
    url: "https://github.com/kubernetes/minikube/issues/5690",
    cause: "systemd cannot execute the kubelet's program.",
    ask: "diagnose --node n3",
    inject: ({ change }) =>
      change(
        "n3",
        `chmod a-x /usr/bin/kubelet; ${RESTART_KUBELET}`,
        `chmod a+x /usr/bin/kubelet; ${RESTART_KUBELET}`,
      ),
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "kubelet-certificate-empty",
    url: "https://github.com/kubernetes/kubernetes/issues/34956",
    cause: "The files of the kubelet's serving certificate and key are empty.",
    ask: "diagnose --node n3",
    async inject(world) {
      const files = { tlsCertFile: `${PKI}/worker.pem`, tlsPrivateKeyFile: `${PKI}/worker-key.pem` };
      const names = Object.values(files).join(" ");
      await world.change("n3", `touch ${names}`, `rm ${names}`);
      await setKubelet(world, files);
    },
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "out-of-pids",
    url: "https://github.com/kubernetes/kubernetes/issues/79466",
    cause: "The node has run out of process ids, so nothing can fork.",
    ask: "diagnose --node n3",
    async inject({ lab, change }) {
      await change(
        "n3",
        `echo $(($(cat ${PIDS}/pids.current) + 200)) >${PIDS}/pids.max
        systemd-run -u leak -p TasksMax=1000 python3 -c ${quote(LEAK_THREADS)}`,
        `echo max >${PIDS}/pids.max; systemctl stop leak; systemctl restart containerd kubelet`,
      );
      await until(
        "the last id to go",
        () => lab.node("n3").sh(`grep -xf ${PIDS}/pids.max ${PIDS}/pids.current`),
        20_000,
      );
    },
    works: (world) => world.podStarts("n3"),
  },
  {
    name: "front-proxy-ca-empty",
    url: "https://github.com/Azure/aks-engine/issues/866",
    cause: "The file of the front proxy's CA is empty, so the API server does not start.",
    ask: "diagnose --host n1",
    inject: ({ edit, restartStatic }) =>
      edit("n1", `${PKI}/front-proxy-ca.crt`, ": >$file", restartStatic("kube-apiserver")),
    works: (world) => world.apiAnswers(),
    final: true,
  },
];

const onBgp: Report[] = [
  {
    name: "fabric-checks-sources",
    url: "https://github.com/ROCm/spur/issues/852",
    cause: "The network between the nodes drops packets from pods' addresses, and no tunnel hides those.",
    ask: "diagnose",
    async inject(world) {
      const filter = inFabric("sources", ({ lab }) => `ip saddr ${lab.podCidr} drop`);
      world.undo(() => filter.heal(world));
      await filter.inject(world);
    },
    works: podsTalk,
  },
  {
    name: "aggregated-api-unreachable",
    url: "https://github.com/kubernetes/kubernetes/issues/56430",
    cause: "The metrics API is registered, and the API server's calls to its Service time out.",
    ask: "diagnose",
    async inject({ lab, kube, undo }) {
      const [name, namespace, group] = ["metrics-server", "kube-system", "metrics.k8s.io"];
      const labels = { "k8s-app": name };
      const path = `${API_SERVICES}/v1beta1.${group}`;
      const pod = await startPod(lab, "n3", { name, namespace, labels });
      undo(() => Promise.all([kube.delete(path), kube.delete(`${SYSTEM}/services/${name}`), pod.delete()]));
      await pod.attempt("iptables -A INPUT -j DROP".split(" "));
      await kube.create({
        apiVersion: "v1",
        kind: "Service",
        metadata: { name, namespace },
        spec: { selector: labels, ports: [{ port: 443, targetPort: echoPort }] },
      });
      await kube.create({
        apiVersion: "apiregistration.k8s.io/v1",
        kind: "APIService",
        metadata: { name: `v1beta1.${group}` },
        spec: {
          group,
          version: "v1beta1",
          service: { name, namespace },
          insecureSkipTLSVerify: true,
          groupPriorityMinimum: 100,
          versionPriority: 100,
        },
      });
      const reason = async () => condition(await kube.get(path), "Available")?.reason;
      await until("a call to time out", async () => (await reason()) === "FailedDiscoveryCheck", 30_000);
    },
    works: async ({ kube }) =>
      (await kube.list(API_SERVICES)).every((one) => condition(one, "Available")?.status === "True"),
  },
  {
    name: "scheduler-unknown-flag",
    url: "https://github.com/kubernetes/kops/issues/16388",
    cause: "The scheduler is given a flag that its version no longer has.",
    ask: "diagnose",
    inject: (world) => addFlag(world, "kube-scheduler", "--policy-configmap=scheduler-policy"),
    works: (world) => world.podIsScheduled(),
  },
  {
    name: "scheduler-config-not-mounted",
    url: "https://github.com/kubernetes/kubernetes/issues/79632",
    cause: "The scheduler's config file is on the host, and its manifest does not mount it.",
    ask: "diagnose",
    async inject(world) {
      const file = "/etc/scheduler/config.json";
      const config = {
        apiVersion: "kubescheduler.config.k8s.io/v1",
        kind: "KubeSchedulerConfiguration",
        clientConnection: { kubeconfig: "/etc/kubernetes/scheduler.conf" },
      };
      await world.lab.node("n1").write(file, JSON.stringify(config));
      await addFlag(world, "kube-scheduler", `--config=${file}`);
    },
    works: (world) => world.podIsScheduled(),
  },
  {
    name: "api-server-flag-quoted",
    url: "https://github.com/kelseyhightower/kubernetes-the-hard-way/issues/552",
    cause: "The value of the API server's --runtime-config has quotes that no shell takes away.",
    ask: "diagnose --host n1",
    inject: (world) => addFlag(world, "kube-apiserver", "--runtime-config=\\x27api/all=true\\x27"),
    works: (world) => world.apiAnswers(),
  },
  {
    name: "etcd-name-unresolved",
    url: "https://github.com/kubernetes/kubernetes/issues/50622",
    cause: "The name by which the API server calls etcd does not resolve.",
    ask: "diagnose --host n1",
    async inject(world) {
      await world.editManifest("kube-apiserver", "s|(--etcd-servers=).*|\\1https://etcd.lab.invalid:2379|");
      await logged(world, "n1", "etcd.lab.invalid");
    },
    works: (world) => world.apiAnswers(),
    final: true,
  },
];

const onThreeServers: Report[] = [
  {
    name: "calico-wrong-interface",
    url: "https://github.com/Netcracker/KubeMarine/pull/359",
    cause: "Calico has detected the address of the wrong interface on one node.",
    ask: "diagnose",
    async inject({ cni, change, undo, restartPods }) {
      const stray = "198.18.250.2";
      async function detect(detectAddress) {
        Object.assign(cni.felix.options, { detectAddress });
        await restartPods("calico-node");
        await cni.settled();
      }
      await change(
        "n3",
        `ip link add eth1 type veth peer name nowhere; ip addr add ${stray}/24 dev eth1; ip link set eth1 up; ip link set nowhere up`,
        "ip link del eth1",
      );
      undo(() => detect(undefined));
      await detect(({ name, address }) => (name === "n3" ? stray : address));
    },
    works: podsTalk,
  },
  {
    name: "quorum-lost",
    url: "https://github.com/SUSE/skuba/pull/1067",
    cause: "Two of three control-plane machines are off, so etcd has no quorum.",
    ask: "diagnose --host n1",
    inject: ({ lab }) => Promise.all(["n2", "n3"].map((name) => lab.node(name).powerOff())),
    works: (world) => world.apiAnswers(),
    final: true,
  },
];

export const round3: Report[] = [
  ...onFlannel.map((report) => ({ ...report, cluster: "flannel" as const })),
  ...onBgp.map((report) => ({ ...report, cluster: "bgp" as const })),
  ...onThreeServers.map((report) => ({ ...report, cluster: "three servers" as const })),
];
