// Stand-ins for CoreDNS and nodelocaldns: dnsmasq in real pods, behind the real Service.
import { agentDaemonSet, rolledOut } from "../harness/daemon-set.ts";
import { toolboxImage } from "../harness/image.ts";
import { isReady } from "../harness/kube.ts";
import type { Lab } from "../harness/lab.ts";
import { daemon, until } from "../harness/process.ts";

export const cacheAddress = "169.254.25.10";

/** For `startLab`. */
export const dnsKubeletConfig = { clusterDNS: [cacheAddress], clusterDomain: "lab.test" };

export const corefile = `.:53 {
    errors
    kubernetes lab.test in-addr.arpa ip6.arpa
    forward . /etc/resolv.conf {
        max_concurrent 1000
    }
    loop
}
`;

const dnsmasq =
  "dnsmasq --keep-in-foreground --conf-file=/dev/null --no-resolv --no-hosts --user=root --group=root --cache-size=0";

// As CoreDNS's loop plugin does, it sends a random name to its upstream, and ends if that comes back to it.
const server = (apiAddress: string) => `
upstream=$(awk '$1 == "forward" { print $3 }' /etc/coredns/Corefile)
[ ! -f "$upstream" ] || upstream=$(awk '$1 == "nameserver" { print $2; exit }' "$upstream")
${dnsmasq} --pid-file=/tmp/coredns.pid --log-queries --log-facility=/tmp/queries --server="$upstream" \\
  --local=/lab.test/ --host-record=kubernetes.default.svc.lab.test,${apiAddress} &
until [ -s /tmp/coredns.pid ]; do sleep 0.05; done
name=$(od -An -N4 -tu4 /dev/urandom | tr -d ' ').probe.
dig +tries=1 +time=1 "@$upstream" "$name" HINFO >/dev/null
if grep -q "query.* \${name%.} " /tmp/queries; then
  echo "[FATAL] plugin/loop: Loop (127.0.0.1:55953 -> :53) detected for zone \\".\\", see https://coredns.io/plugins/loop#troubleshooting. Query: \\"HINFO $name\\""
  exit 1
fi
wait`;

const cache = (serviceAddress: string) => `
ip link add nodelocaldns type bridge 2>/dev/null
ip addr replace ${cacheAddress}/32 dev nodelocaldns
ip link set nodelocaldns up
exec ${dnsmasq} --pid-file=/tmp/cache.pid --bind-interfaces --listen-address=${cacheAddress} --server=${serviceAddress}`;

/** Two CoreDNS pods, on n1 and n2, a cache on every node, and an upstream that knows example.com. Needs kube-proxy. */
export async function installClusterDns(lab: Lab) {
  const [apiAddress, address] = ["1", "10"].map((host) => lab.serviceCidr.replace("0/24", host));
  const labels = { "k8s-app": "kube-dns" };
  const metadata = { name: "coredns", namespace: "kube-system", labels };
  const upstream = daemon(`${lab.name}-upstream-dns`, [
    ...dnsmasq.split(" "),
    ...[
      "--pid-file=",
      "--bind-interfaces",
      `--listen-address=${lab.address}`,
      "--address=/example.com/198.18.255.1",
    ],
  ]);
  lab.signal.addEventListener("abort", () => upstream.stop());
  await lab.onEveryNode((node) => node.write("/etc/resolv.conf", `nameserver ${lab.address}\n`));

  const hostname = "kubernetes.io/hostname";
  const podSpec = {
    dnsPolicy: "Default",
    terminationGracePeriodSeconds: 0,
    automountServiceAccountToken: false,
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [
            { matchExpressions: [{ key: hostname, operator: "In", values: ["n1", "n2"] }] },
          ],
        },
      },
      podAntiAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { labelSelector: { matchLabels: labels }, topologyKey: hostname },
        ],
      },
    },
    volumes: [{ name: "config", configMap: { name: "coredns" } }],
    containers: [
      {
        name: "coredns",
        image: toolboxImage,
        command: ["sh", "-c", server(apiAddress)],
        volumeMounts: [{ name: "config", mountPath: "/etc/coredns" }],
      },
    ],
  };
  const ports = ["UDP", "TCP"].map((protocol) => ({ name: protocol.toLowerCase(), protocol, port: 53 }));
  const objects = [
    { apiVersion: "v1", kind: "ConfigMap", metadata, data: { Corefile: corefile } },
    { apiVersion: "v1", kind: "Service", metadata, spec: { clusterIP: address, selector: labels, ports } },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: {
        replicas: 2,
        strategy: { type: "Recreate" },
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: podSpec },
      },
    },
    agentDaemonSet({ name: "nodelocaldns", container: { command: ["sh", "-c", cache(address)] } }),
  ];
  for (const object of objects) await lab.kube.create(object);

  const pods = () => lab.kube.list("/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns");
  async function settled() {
    await rolledOut(lab, "nodelocaldns");
    await until("two CoreDNS pods to run", async () => {
      const found = await pods();
      return found.length === 2 && found.every((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
    });
  }
  await settled();
  return { address, pods, settled };
}
