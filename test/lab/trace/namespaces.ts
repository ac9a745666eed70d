// Two nodes and three pods as bare network namespaces, with a real VXLAN tunnel. The trace's commands run for real.
// The API's answers are a stand-in, and so are the rules that kube-proxy would write.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { traceFlow } from "../../../functions/playbooks/lib/trace/trace-flow.ts";
import { traceProbes } from "../../../functions/probes/trace.ts";
import { Gatherer } from "../../../functions/worker/diagnosis/gatherer.ts";

const exec = ([program, ...args]) =>
  new Promise((resolve) =>
    execFile(program, args, { maxBuffer: 2 ** 23 }, (error, stdout, stderr) =>
      resolve({ exitCode: error ? Number(error.code) : 0, stdout, stderr }),
    ),
  );

// n1 routes to its pods, as Calico does. n2 has them on a bridge, as Flannel does.
const PODS = { client: [1, 10], near: [1, 11], server: [2, 10] };
const addressesOf = ([node, host]) => [`198.19.${node}.${host}`, `2001:2:0:${node}::${host}`];

const node = (own, other) => `
  sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
  ip -batch - <<END
addr add 198.18.0.${own}/24 dev eth0
link set eth0 up
route add default via 198.18.0.254
link add name vx address 02:00:00:00:01:0${own} mtu 1450 up type vxlan id 1 dstport 4789 local 198.18.0.${own} nolearning
addr add 198.19.${own}.0/32 dev vx
addr add 2001:2:0:${own}::/128 dev vx
neigh add 198.19.${other}.0 lladdr 02:00:00:00:01:0${other} dev vx
neigh add 2001:2:0:${other}:: lladdr 02:00:00:00:01:0${other} dev vx
route add 198.19.${other}.0/24 via 198.19.${other}.0 dev vx onlink
route add 2001:2:0:${other}::/64 via 2001:2:0:${other}:: dev vx onlink
END
  bridge fdb add 02:00:00:00:01:0${other} dev vx dst 198.18.0.${other}`;

const SERVICE_RULES = `nft -f - <<END
table ip kube-proxy {
  chain prerouting { type nat hook prerouting priority -100
    ip daddr 198.18.128.5 tcp dport 80 dnat to 198.19.2.10:7000
    ip daddr 198.18.128.5 udp dport 80 dnat to 198.19.2.10:7000
    ip daddr 198.18.128.10 udp dport 53 dnat to 198.19.2.10:53
  }
  chain output { type nat hook output priority -100
    ip daddr 198.18.128.10 tcp dport 53 dnat to 198.19.2.10:53
  }
}
END`;

// A resolver that knows web.shop, fails for broken.shop, and knows nothing else.
const resolver = (address) => `
  const socket = require("dgram").createSocket("udp4");
  socket.on("message", (query, { port, address }) => {
    const question = query.subarray(0, query.indexOf(0, 12) + 5);
    const code = question.includes("web") ? 0 : question.includes("broken") ? 2 : 3;
    const record = code ? [] : [192, 12, 0, 1, 0, 1, 0, 0, 0, 5, 0, 4, 198, 18, 128, 5];
    question.set([129, 128 + code, 0, 1, 0, code ? 0 : 1, 0, 0, 0, 0], 2);
    socket.send(Buffer.from([...question, ...record]), port, address);
  }).bind(53, "${address}", () => console.log());`;

const HOLD_EVEN_PORTS = `
import resource, signal, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (16384, 16384))
held = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(32768, 61000, 2)]
for index, one in enumerate(held): one.bind(("", 32768 + 2 * index))
print(flush=True)
signal.pause()`;

const listOf = (items) => (selection) =>
  items.filter(({ metadata, status }) => {
    const [key, value] = (selection.fieldSelector ?? selection.labelSelector ?? "").split("=");
    const fields = {
      "metadata.name": metadata.name,
      "status.podIP": status?.podIPs?.[0].ip,
      ...metadata.labels,
    };
    return !key || fields[key] === value;
  });

const ports = (port) => ["TCP", "UDP"].map((protocol) => ({ name: protocol.toLowerCase(), protocol, port }));
const API = {
  pods: listOf(
    Object.entries(PODS).map(([name, at]) => ({
      metadata: { name, namespace: "shop", labels: { app: name } },
      spec: { nodeName: `n${at[0]}` },
      status: { phase: "Running", podIPs: addressesOf(at).map((ip) => ({ ip })) },
    })),
  ),
  services: listOf([
    {
      metadata: { name: "web", namespace: "shop" },
      spec: { clusterIPs: ["198.18.128.5"], selector: { app: "server" }, ports: ports(80) },
    },
    {
      metadata: { name: "kube-dns", namespace: "kube-system" },
      spec: { clusterIPs: ["198.18.128.10"], selector: { app: "server" }, ports: ports(53) },
    },
  ]),
  endpointslices: ({ labelSelector }) => [
    {
      ports: ports(labelSelector.endsWith("dns") ? 53 : 7000),
      endpoints: [{ addresses: ["198.19.2.10"], nodeName: "n2" }],
    },
  ],
};

const nodesProbe = {
  kind: "nodes",
  cost: "api",
  gather: async () =>
    [1, 2].map((index) => ({
      metadata: { name: `n${index}`, uid: `${index}` },
      status: { addresses: [{ type: "InternalIP", address: `198.18.0.${index}` }] },
    })),
};

const agentProbe = (name) => ({
  kind: "daemon-sets",
  cost: "api",
  gather: async () => [
    {
      metadata: { name, uid: name },
      spec: { template: { spec: {} } },
      status: { desiredNumberScheduled: 2 },
    },
  ],
});

export async function startNamespaces() {
  const start = ([program, ...args]) => spawn(program, args, { stdio: ["ignore", "pipe", "ignore"] });
  // A trace finds a pod among the processes, so each of these networks has processes of its own.
  const root = start([
    ..."unshare --pid --fork --mount-proc --kill-child sh -c".split(" "),
    "echo; sleep 600",
  ]);
  await once(root.stdout, "data");
  const enter = [
    "nsenter",
    `--pid=/proc/${root.pid}/ns/pid_for_children`,
    `--mount=/proc/${root.pid}/ns/mnt`,
  ];
  const pids = {};
  const inside = (name, argv) => [...enter, "nsenter", "-t", `${pids[name]}`, "-n", "-m", ...argv];
  async function sh(name, script) {
    const { exitCode, stdout, stderr } = await exec(inside(name, ["sh", "-ec", script]));
    if (exitCode !== 0) throw new Error(`On ${name}: ${stderr}`);
    return stdout;
  }
  const boot = `
    mount -t tmpfs tmp /tmp; echo nameserver 198.18.128.10 >/tmp/resolv.conf; mount --bind /tmp/resolv.conf /etc/resolv.conf
    sysctl -qw net.ipv6.conf.default.accept_dad=0 net.ipv6.conf.all.disable_ipv6=0 net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0
    ip link set lo up; echo $$; exec sleep 600`;
  for (const name of ["switch", "n1", "n2", ...Object.keys(PODS)]) {
    const child = start([...enter, "unshare", "-n", "-m", "sh", "-ec", boot]);
    pids[name] = Number(await once(child.stdout, "data"));
  }
  const cable = (name, to) => `ip link add ${name} up type veth peer name eth0 netns ${pids[to]}`;
  await sh(
    "switch",
    `ip link add name sw up type bridge; ip addr add 198.18.0.254/24 dev sw
    ${["n1", "n2"].map((name) => `${cable(name, name)}; ip link set ${name} master sw`).join("\n")}`,
  );
  const routed = (name) => `${cable(`cali${name}`, name)}
    ip addr add 198.19.1.1/32 dev cali${name}; ip addr add 2001:2:0:1::1/128 dev cali${name}; ip link set cali${name} mtu 1450
    ${addressesOf(PODS[name])
      .map((address) => `ip route add ${address} dev cali${name}`)
      .join("\n")}`;
  await sh("n1", [node(1, 2), routed("client"), routed("near"), SERVICE_RULES].join("\n"));
  await sh(
    "n2",
    `${node(2, 1)}
    ip link add cni0 up type bridge; ip addr add 198.19.2.1/24 dev cni0; ip addr add 2001:2:0:2::1/64 dev cni0
    ${cable("vethserver", "server")}; ip link set vethserver mtu 1450 master cni0`,
  );
  for (const [name, at] of Object.entries(PODS)) {
    const [four, six] = addressesOf(at);
    await sh(
      name,
      `ip link set eth0 mtu 1450 up; ip addr add ${four}/32 dev eth0; ip addr add ${six}/128 dev eth0
      ip route add default via 198.19.${at[0]}.1 dev eth0 onlink; ip route add default via 2001:2:0:${at[0]}::1 dev eth0 onlink`,
    );
  }
  const listen = (name, address) =>
    start(inside(name, ["socat", `${address},fork`, "SYSTEM:tee -a /tmp/received"]));
  for (const name of ["server", "near"]) listen(name, "TCP6-LISTEN:7000,reuseaddr");
  for (const address of ["UDP6-RECVFROM:7000", "TCP4-LISTEN:7001,bind=127.0.0.1"]) listen("server", address);
  await sh("server", "until [ $(ss -Hlntu | wc -l) = 3 ]; do sleep 0.02; done");

  const shell = ({ node }) => ({
    run: async (command) => command.parse(await exec(inside(node, command.argv("")))),
  });
  const kube = {
    list: async ({ plural }, schema, selection) => API[plural](selection).map((item) => schema.parse(item)),
  };
  return {
    sh,
    run: (node, command) => shell({ node }).run(command),
    serveNames: (name, address) =>
      once(start(inside(name, [process.execPath, "-e", resolver(address)])).stdout, "data"),
    holdEvenPorts: (name) => once(start(inside(name, ["python3", "-c", HOLD_EVEN_PORTS])).stdout, "data"),
    /** `agent` names a DaemonSet, by which the cluster seems to have that CNI. */
    async trace(request, { trace = true, agent = "none" } = {}) {
      const context = { cluster: { config: { nodeAccess: { trace } } }, kube, nodes: { shell } };
      const gatherer = new Gatherer({ probes: [...traceProbes, nodesProbe, agentProbe(agent)], context });
      return gatherer.answer(traceFlow({ from: "pod/shop/client", to: "pod/shop/server:7000", ...request }));
    },
    stop: () => void root.kill("SIGKILL"),
  };
}
