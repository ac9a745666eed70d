import { PKI } from "../harness/pki.ts";
import { daemon, sh, until } from "../harness/process.ts";
import type { Report } from "./report.ts";
import { KUBELET_CONFIG, manifest, RESTART_KUBELET, SYSTEM, type World } from "./world.ts";

const KUBELET_CONF = "/etc/kubernetes/kubelet.conf";

export const clusterDns = (world: World) => world.resolves("kubernetes.default.svc.cluster.local");

/** The reporters' nodes were new, so no earlier kubeconfig had left them any rules. */
async function breakProxyKubeconfig(world: World, rewritten: (text: string) => string) {
  const flush = () => Promise.all(world.lab.nodes.map((node) => node.sh("iptables -t nat -F KUBE-SERVICES")));
  await flush();
  await world.editConfigMap("kube-proxy", "kubeconfig.conf", "kube-proxy", rewritten);
  await flush();
}

export const round1: Report[] = [
  {
    name: "kubelet-kubeconfig-missing",
    url: "https://github.com/rootsongjc/kubernetes-handbook/issues/2",
    cause: "The kubelet's kubeconfig is not on the node.",
    ask: "diagnose --node n3",
    inject: (world) => world.edit("n3", KUBELET_CONF, "rm $file", RESTART_KUBELET),
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "upstream-refuses-pods",
    url: "https://github.com/openshift/origin/issues/3800",
    cause: "The site's DNS server refuses queries from the pods' subnet.",
    ask: "diagnose",
    async inject(world) {
      const { lab, edit, undo, restartPods } = world;
      const address = lab.address.replace(/1$/, "2");
      await sh(`ip addr replace ${address}/24 dev ${lab.bridge}`);
      const corefile = `.:53 {\n bind ${address}\n acl {\n block net ${lab.podCidr}\n }\n forward . ${lab.address}\n}\n`;
      const resolver = daemon("strict-resolver", ["coredns", "-conf", lab.file("Corefile", corefile)]);
      await resolver.ready(() => lab.node("n1").sh(`dig +short @${address} example.com | grep 198`));
      undo(() => restartPods("kube-dns").then(() => resolver.stop()));
      for (const { name } of lab.nodes)
        await edit(name, "/etc/resolv.conf", `echo nameserver ${address} >$file`);
      await restartPods("kube-dns");
      await until("CoreDNS", () => clusterDns(world));
    },
    works: (world) => world.resolves("example.com"),
  },
  {
    name: "swap-on",
    url: "https://github.com/kubernetes/kubelet/issues/4",
    cause: "Swap is on, so the kubelet refuses to start.",
    ask: "diagnose --node n3",
    async inject({ change, edit }) {
      const swaps = "Filename Type Size Used Priority\\n/dev/dm-1 partition 2097148 0 -2\\n";
      await change(
        "n3",
        `printf '${swaps}' >/root/swaps; mount --bind /root/swaps /proc/swaps`,
        "umount /proc/swaps",
      );
      await edit("n3", KUBELET_CONFIG, "sed -i /^failSwapOn/d $file", RESTART_KUBELET);
    },
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "no-route-to-services",
    url: "https://github.com/kubernetes/kubernetes/issues/110659",
    cause: "The node has no default route, and so none that covers the Services' range.",
    ask: "diagnose --node n1",
    inject: ({ lab, change }) =>
      change("n1", "ip route del default", `ip route add default via ${lab.address}`),
    works: ({ lab, serviceAddress }) => lab.node("n1").sh(`curl -skm 3 https://${serviceAddress(1)}/livez`),
  },
  {
    name: "controller-manager-port-taken",
    url: "https://github.com/kubernetes/kubernetes/issues/94932",
    cause: "Another process holds the controller manager's port.",
    ask: "diagnose",
    async inject({ lab, change, restartStatic }) {
      const file = manifest("kube-controller-manager");
      await lab.node("n1").sh(`mv ${file} /root/parked`);
      await until("the port to be free", () =>
        lab.node("n1").sh("! ss -Hltn sport 10257 | grep . && echo free"),
      );
      await change(
        "n1",
        `systemd-run -u leftover socat TCP-LISTEN:10257,bind=127.0.0.1,fork,reuseaddr /dev/null; mv /root/parked ${file}`,
        `systemctl stop leftover; ${restartStatic("kube-controller-manager")}`,
      );
    },
    works: (world) => world.controllersWork(),
  },
  {
    name: "corefile-without-ready",
    url: "https://github.com/coredns/coredns/issues/3403",
    cause: "The Corefile lacks the ready plugin, so nothing answers CoreDNS's readiness probe.",
    ask: "diagnose",
    inject: (world) =>
      world.editConfigMap("coredns", "Corefile", "kube-dns", (text) => text.replace(/^ *ready\n/m, "")),
    works: clusterDns,
  },
  {
    name: "kubelet-server-placeholder",
    url: "https://github.com/mmumshad/kubernetes-the-hard-way/issues/101",
    cause: "The server's address in the kubelet's kubeconfig is a variable that was never filled in.",
    ask: "diagnose --node n3",
    inject: (world) =>
      world.edit(
        "n3",
        KUBELET_CONF,
        `sed -i 's|server: .*|server: https://$\{LOAD_BALANCER_IP}:6443|' $file`,
        RESTART_KUBELET,
      ),
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "input-output-policy-drop",
    url: "https://github.com/coredns/coredns/issues/3989",
    cause: "The policy of INPUT and OUTPUT is DROP, with no rule for traffic between a node and its pods.",
    ask: "diagnose",
    async inject({ lab, change, undo, restartPods }) {
      const subnet = lab.address.replace(/1$/, "0/24");
      const rules = (verb: string) => `
        iptables ${verb} INPUT -i lo -j ACCEPT; iptables ${verb} INPUT -s ${subnet} -j ACCEPT
        iptables ${verb} OUTPUT -o lo -j ACCEPT; iptables ${verb} OUTPUT -d ${subnet} -j ACCEPT`;
      const policy = (verdict: string) => `iptables -P INPUT ${verdict}; iptables -P OUTPUT ${verdict}`;
      undo(() => restartPods("kube-dns"));
      for (const { name } of lab.nodes)
        await change(name, `${rules("-A")}; ${policy("DROP")}`, `${policy("ACCEPT")}; ${rules("-D")}`);
      await restartPods("kube-dns");
    },
    works: clusterDns,
  },
  {
    name: "scheduler-kubeconfig-without-user",
    url: "https://github.com/kelseyhightower/kubernetes-the-hard-way/issues/462",
    cause: "The scheduler's kubeconfig has no user, so it cannot authenticate.",
    ask: "diagnose",
    inject: ({ edit, restartStatic }) =>
      edit(
        "n1",
        "/etc/kubernetes/scheduler.conf",
        "sed -i '/^users:/,$d' $file",
        restartStatic("kube-scheduler"),
      ),
    works: (world) => world.podIsScheduled(),
  },
  {
    name: "cni-plugins-missing",
    url: "https://github.com/openshift/origin/issues/15210",
    cause: "The node's folder of CNI plugins is empty.",
    ask: "diagnose --pod default/fresh",
    inject: ({ change }) =>
      change("n3", "mkdir -p /root/cni; mv /opt/cni/bin/* /root/cni", "mv /root/cni/* /opt/cni/bin"),
    works: (world) => world.podStarts("n3"),
  },
  {
    name: "proxy-dials-service-address",
    url: "https://github.com/kubernetes-retired/kubernetes-anywhere/issues/232",
    cause: "kube-proxy looks for the API server at the Service address that it has yet to set up itself.",
    ask: "diagnose",
    inject: (world) =>
      breakProxyKubeconfig(world, (text) =>
        text.replace(/server: .*/, `server: https://${world.serviceAddress(1)}:443`),
      ),
    works: clusterDns,
  },
  {
    name: "kubelet-certificate-names-no-node",
    url: "https://github.com/kelseyhightower/kubernetes-the-hard-way/issues/228",
    cause: "The kubelet's client certificate does not carry the node's name.",
    ask: "diagnose --node n3",
    async inject({ lab, edit }) {
      const { pem } = await lab.ca.issue({ subject: "/O=system:nodes/CN=system:node:" });
      const script = `cat ${lab.file("nameless.pem", pem)} >$file`;
      await edit("n3", "/var/lib/kubelet/pki/kubelet-client-current.pem", script, RESTART_KUBELET);
    },
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "proxy-kubeconfig-without-cluster",
    url: "https://github.com/kelseyhightower/kubernetes-the-hard-way/issues/173",
    cause: "kube-proxy's kubeconfig has no entry for the cluster.",
    ask: "diagnose",
    inject: (world) => breakProxyKubeconfig(world, (text) => text.replace(/^clusters:\n(^[- ].*\n)+/m, "")),
    works: clusterDns,
  },
  {
    name: "disk-pressure",
    url: "https://github.com/operate-first/apps/issues/1352",
    cause: "The node's disk is nearly full, so the kubelet evicts pods.",
    ask: "diagnose --node n3",
    async inject({ change, edit }) {
      await edit(
        "n3",
        KUBELET_CONFIG,
        "sed -i 's/^evictionHard:/&\\n  nodefs.available: 10%/' $file",
        RESTART_KUBELET,
      );
      await change(
        "n3",
        "mount -o remount,size=200M /var/lib/kubelet; fallocate -l 190M /var/lib/kubelet/data",
        "rm /var/lib/kubelet/data; mount -o remount,size=50% /var/lib/kubelet",
      );
    },
    works: async ({ kube }) =>
      (await kube.get("/api/v1/nodes/n3")).status.conditions.some(
        ({ type, status }) => type === "DiskPressure" && status === "False",
      ),
  },
  {
    name: "no-cluster-dns",
    url: "https://github.com/jolestar/kubernetes-complete-course/issues/6",
    cause: "The cluster's DNS was never installed, so pods cannot look up outside names.",
    ask: "diagnose",
    async inject({ kube, undo }) {
      const deployment = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
      for (const path of [deployment, `${SYSTEM}/services/kube-dns`, `${SYSTEM}/configmaps/coredns`]) {
        const { metadata, status: _, ...object } = await kube.get(path);
        const { name, namespace, labels } = metadata;
        undo(() => kube.create({ ...object, metadata: { name, namespace, labels } }));
        await kube.delete(path);
      }
      await until("CoreDNS to go", async () => {
        return (await kube.list(`${SYSTEM}/pods?labelSelector=k8s-app%3Dkube-dns`)).length === 0;
      });
    },
    works: (world) => world.resolves("example.com"),
  },
  {
    name: "runtime-not-started-at-boot",
    url: "https://github.com/kubernetes/kubernetes/issues/7028",
    cause: "The container runtime did not start after a reboot.",
    ask: "diagnose --node n3",
    async inject({ lab, change }) {
      await change(
        "n3",
        "systemctl -q disable containerd",
        `systemctl -q enable --now containerd; ${RESTART_KUBELET}`,
      );
      await lab.node("n3").reboot();
    },
    works: (world) => world.nodeReady("n3"),
  },
  {
    name: "unknown-admission-plugin",
    url: "https://github.com/kubernetes/website/issues/1294",
    cause: "The API server is told to enable an admission plugin that its version lacks.",
    ask: "diagnose --host n1",
    inject: (world) =>
      world.editManifest("kube-apiserver", "s/--enable-admission-plugins=.*/&,PodSecurityPolicy/"),
    works: (world) => world.apiAnswers(),
  },
  {
    name: "api-server-not-downloaded",
    url: "https://github.com/rimusz/coreos-kubernetes-cluster-osx/issues/3",
    cause: "The API server's program, here its image, was never downloaded to the host.",
    ask: "diagnose --host n1",
    inject: (world) => world.editManifest("kube-apiserver", "s/(image: .*\\.)[0-9]+$/\\199/"),
    works: (world) => world.apiAnswers(),
  },
  {
    name: "etcd-certificate-invalid",
    url: "https://github.com/kelseyhightower/kubernetes-the-hard-way/issues/223",
    cause: "A typing error in the signing profile gave etcd a certificate that is not valid for a server.",
    ask: "diagnose --host n1",
    inject: ({ lab, edit, restartStatic }) =>
      edit(
        "n1",
        `${PKI}/etcd/server.crt`,
        `cd ${PKI}/etcd
        printf 'extendedKeyUsage=clientAuth\\nsubjectAltName=DNS:localhost,IP:127.0.0.1,IP:${lab.node("n1").address}' >/root/profile
        openssl req -new -key server.key -subj /CN=n1 |
          openssl x509 -req -CA ca.crt -CAkey ca.key -days 365 -extfile /root/profile -out $file`,
        `${restartStatic("etcd")}; ${restartStatic("kube-apiserver")}`,
      ),
    works: (world) => world.apiAnswers(),
  },
  {
    name: "dead-etcd-member",
    url: "https://github.com/kubernetes/kubeadm/issues/1432",
    cause: "A control-plane machine is gone for good, and etcd still counts it as a member.",
    cluster: "three servers",
    ask: "diagnose",
    inject: ({ lab }) => lab.removeNode(lab.node("n3")),
    works: ({ lab }) =>
      lab.node("n1").sh(`cd ${PKI}/etcd
        etcdctl --cacert ca.crt --cert peer.crt --key peer.key endpoint health --cluster; echo healthy`),
    final: true,
  },
];
