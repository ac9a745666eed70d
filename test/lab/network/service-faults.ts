import { rolledOut } from "../harness/daemon-set.ts";
import { echoPort, startPod } from "../harness/pods.ts";
import { until } from "../harness/process.ts";
import { cacheAddress, corefilePath } from "./cluster-dns.ts";
import { fault } from "./fault.ts";
import { deletePods, transfers } from "./world.ts";

export async function createService(lab, name: string, selector: object): Promise<string> {
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { selector, ports: [{ port: echoPort }] },
  };
  return (await lab.kube.create(service)).spec.clusterIP;
}

/** Signals a pod's program by its id in the node's own PID namespace. It may be gone, after a repair. */
const signal = (node, name: "STOP" | "CONT", commandLine: string) =>
  node.sh(`for pid in $(pgrep -f '^${commandLine}'); do kill -${name} $pid; done`);

export function hungKubeProxy(node: string) {
  let address: string;
  return fault("kube-proxy-down", {
    ends: "repaired",
    async inject({ lab }) {
      await signal(lab.node(node), "STOP", "/usr/local/bin/kube-proxy");
      address = await createService(lab, "late", { app: "echo", node: "n1" });
    },
    works: (world) => transfers(world.podOn(node), address),
    async heal({ lab, podOn }) {
      await signal(lab.node(node), "CONT", "/usr/local/bin/kube-proxy");
      await rolledOut(lab, "kube-proxy");
      await until("the new Service to answer", () => transfers(podOn(node), address));
      await lab.kube.delete("/api/v1/namespaces/default/services/late");
    },
  });
}

async function resolves(pod, server: string, name = "kubernetes.default.svc.lab.test") {
  const { stdout } = await pod.attempt(["dig", "+short", "+tries=1", "+time=2", `@${server}`, name]);
  return /^198\.18\.\d+\.1$/m.test(stdout);
}

/** Through the cache, through the Service, and from each of the Service's pods. */
export async function namesResolve({ dns, podOn }, node = "n3") {
  const pods = (await dns.pods()).map(({ status }) => status.podIP ?? "198.18.255.255");
  const answers = [cacheAddress, dns.address, ...pods].map((server) => resolves(podOn(node), server));
  return (await Promise.all([...answers, resolves(podOn(node), cacheAddress, "example.com")])).every(Boolean);
}

const [SERVER, CACHE] = ["/coredns", "/node-cache"];

export const hungCoreDns = (...nodes: string[]) =>
  fault("coredns-down", {
    ends: "repaired",
    inject: ({ lab }) => Promise.all(nodes.map((node) => signal(lab.node(node), "STOP", SERVER))),
    works: (world) => namesResolve(world),
    heal: ({ lab }) => Promise.all(nodes.map((node) => signal(lab.node(node), "CONT", SERVER))),
  });

const scale = (lab, replicas: number) =>
  lab.kube.patch("/apis/apps/v1/namespaces/kube-system/deployments/coredns", { spec: { replicas } });

async function noEndpoint(lab) {
  const slices = await lab.kube.list("/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices");
  return slices.every(({ endpoints }) => !endpoints?.some(({ conditions }) => conditions.ready));
}

export const noCoreDns = fault("coredns-down", {
  ends: "repaired",
  async inject({ lab, dns }) {
    await scale(lab, 0);
    await until("CoreDNS to be gone", async () => (await dns.pods()).length === 0 && noEndpoint(lab));
  },
  works: (world) => namesResolve(world),
  async heal({ lab, dns }) {
    await scale(lab, 2);
    await dns.settled();
  },
});

export const hungCache = (node: string) =>
  fault("nodelocaldns-down", {
    ends: "repaired",
    inject: ({ lab }) => signal(lab.node(node), "STOP", CACHE),
    works: (world) => namesResolve(world, node),
    heal: ({ lab }) => signal(lab.node(node), "CONT", CACHE),
  });

async function restartWithUpstream(lab, address: string) {
  await Promise.all(lab.nodes.map((node) => node.write("/etc/resolv.conf", `nameserver ${address}\n`)));
  await deletePods(lab, "kube-dns");
}

/** The nodes' resolv.conf names a local stub, as under systemd-resolved. */
export const resolverLoop = fault("dns-loop", {
  ends: "repaired",
  async inject({ lab, dns }) {
    await restartWithUpstream(lab, "127.0.0.53");
    await until("CoreDNS to crash", async () => {
      const statuses = (await dns.pods()).map(({ status }) => status.containerStatuses?.[0]);
      return (
        statuses.length === 2 && statuses.every((status) => status?.restartCount > 0 && !status.state.running)
      );
    });
  },
  works: (world) => namesResolve(world),
  async heal({ lab, dns }) {
    await lab.kube.patch(corefilePath, { data: { Corefile: dns.corefile } });
    await restartWithUpstream(lab, lab.address);
    await dns.settled();
  },
});

/** A client keeps one source port, and its entry leads to an address that no pod has any more. */
export function staleUdpEntry(node: string) {
  const serviceOf = (lab) => lab.serviceCidr.replace("0/24", "10");
  const flow = (lab) => `-p udp -d ${serviceOf(lab)} --sport 5353`;
  async function works({ lab, podOn }) {
    const query = ["-b", "0.0.0.0#5353", "+tries=1", "+time=1", `@${serviceOf(lab)}`, "example.com"];
    return (await podOn(node).attempt(["dig", ...query])).code === 0;
  }
  let asking: NodeJS.Timeout;
  return fault("stale-conntrack", {
    ends: "repaired",
    works,
    async inject(world) {
      const host = world.lab.node(node);
      const gone = world.lab.node("n1").podBlock.replace("0/26", "60");
      const rule = `PREROUTING ${flow(world.lab)} -j DNAT --to ${gone}`;
      // kube-proxy deletes the entry at its next sync, so one that is still due must pass first.
      await until("the entry to outlast three queries", async () => {
        await host.sh(`conntrack -D ${flow(world.lab)} || true; iptables -t nat -I ${rule}`);
        await works(world);
        await host.sh(`iptables -t nat -D ${rule}`);
        for (let query = 0; query < 3; query++) if (await works(world)) return false;
        return (await host.sh(`conntrack -L ${flow(world.lab)}`)).includes(`src=${gone} `);
      });
      asking = setInterval(() => works(world), 5000);
    },
    async heal({ lab }) {
      clearInterval(asking);
      await lab.node(node).sh(`conntrack -D ${flow(lab)} || true`);
    },
  });
}

/** The last digit of the address is one off. */
export function wrongClusterDns(node: string) {
  async function endWith({ lab }, digits: string) {
    const host = lab.node(node);
    await host.sh(`sed -i '/^clusterDNS:/{n;s/\\.1[01]$/.${digits}/}' /var/lib/kubelet/config.yaml`);
    await host.systemctl("restart", "kubelet");
    await (await startPod(lab, node, { name: `resolver-${digits}`, labels: { app: "idle" } })).delete();
  }
  return {
    causes: ["wrong-cluster-dns"],
    inject: (world) => endWith(world, "11"),
    heal: (world) => endWith(world, "10"),
  };
}
