import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { startLab } from "../harness/lab.ts";
import { startPod } from "../harness/pods.ts";
import { attempt, daemon, type Exit, sh } from "../harness/process.ts";
import { sandbox } from "../harness/sandbox.ts";
import { installCalico } from "../stand-ins/calico/install.ts";
import { flannelTunnel, installFlannel } from "../stand-ins/flannel.ts";
import { enforcePolicies } from "../stand-ins/policy/enforce.ts";
import type { Dice } from "./dice.ts";

export type World = Awaited<ReturnType<typeof startWorld>>;
export type Pod = World["pods"][number];
export type Family = 4 | 6;

/** A network namespace. `node` is what a trace should say of a packet that is lost in it. */
export interface Place {
  name: string;
  node: string | null;
  attempt(argv: string[]): Promise<Exit>;
}

export const CNIS = {
  calico: { install: installCalico, port: 4789, device: { 4: "vxlan.calico", 6: "vxlan-v6.calico" } },
  flannel: {
    install: installFlannel,
    port: flannelTunnel.port,
    device: { 4: flannelTunnel.device, 6: flannelTunnel.device6 },
  },
};

export const fabric: Place = { name: "the switch", node: null, attempt };

/** A real CoreDNS beside the cluster. It knows each pod's IPv4 address, and fails for all of broken.test. */
async function startResolver(lab, pods) {
  const records = pods.map(({ name, address }) => `${name}.corp.test. 5 IN A ${address[4]}\n`);
  const zone = lab.file("root.zone", `. 5 IN SOA ns.test. root.test. 1 60 60 60 5\n${records.join("")}`);
  const corefile = `
    . {\n bind ${lab.address}\n file ${zone}\n }
    broken.test {\n bind ${lab.address}\n template ANY ANY {\n rcode SERVFAIL\n }\n }`;
  const argv = [join(sandbox.prefix, "bin/coredns"), "-conf", lab.file("Corefile", corefile)];
  await daemon("resolver", argv).ready(() => sh(`dig +tries=1 @${lab.address} . SOA`));
}

/** Two nodes with both address families, and two pods on each that answer on the same random ports. */
export async function startWorld(dice: Dice, cni: keyof typeof CNIS) {
  const lab = await startLab({
    nodes: 2,
    dualStack: true,
    kubeletConfig: { clusterDNS: ["198.18.0.1"], clusterDomain: "cluster.local" },
  });
  await sh("sysctl -qw net.bridge.bridge-nf-call-iptables=0 net.bridge.bridge-nf-call-ip6tables=0");
  await CNIS[cni].install(lab);
  await lab.onEveryNode(async (node) => {
    await sh(`ip route add ${node.podBlock} via ${node.address}`);
    await node.sh("sysctl -qw net.netfilter.nf_conntrack_udp_timeout=600");
  });

  const [loopback, closed, ...open] = Array.from(
    { length: 8 },
    (_, at) => 2000 + at * 3000 + dice.between(0, 2999),
  );
  const script = lab.file("traffic.py", readFileSync(join(import.meta.dirname, "traffic.py"), "utf8"));
  const traffic = (command: string, ...args: unknown[]) => [
    "python3",
    "-IS",
    script,
    command,
    JSON.stringify(args),
  ];

  const nodes = lab.nodes.map((node) => ({
    ...node,
    node: node.name,
    address: { 4: node.address, 6: node.address6 },
    block: { 4: node.podBlock, 6: node.podBlock6 },
  }));

  async function addPod(host: (typeof nodes)[number], name: string) {
    const pod = await startPod(lab, host.name, {
      name,
      labels: { app: name },
      command: ["sleep", "infinity"],
    });
    const noiseFile = join(lab.dir, `noise-${name}`);
    void pod.attempt(traffic("serve", open, loopback, noiseFile), { timeoutMs: 0 });
    const [link] = JSON.parse((await pod.attempt(["ip", "-j", "link", "show", "eth0"])).stdout);
    const veth = JSON.parse(await host.sh("ip -j link")).find(({ ifindex }) => ifindex === link.link_index);
    const gateway = async (family: Family) =>
      JSON.parse((await pod.attempt(["ip", `-${family}`, "-j", "route", "show", "default"])).stdout)[0]
        .gateway;
    return {
      ...pod,
      host,
      address: { 6: pod.addresses[0], 4: pod.addresses[1] },
      gateway: { 4: await gateway(4), 6: await gateway(6) },
      mtu: link.mtu,
      veth: veth.ifname,
      /** The device through which its node routes to it. */
      routedBy: veth.master ?? veth.ifname,
      startNoise: (...flow: unknown[]) => lab.file(`noise-${name}`, JSON.stringify(flow)),
      stopNoise: () => rmSync(noiseFile, { force: true }),
    };
  }
  const pods = await Promise.all([...nodes, ...nodes].map((host) => addPod(host, dice.name())));
  await startResolver(lab, pods);

  const policies = await enforcePolicies(lab);
  return { lab, cni, tunnel: CNIS[cni], pods, policies, ports: { open, closed, loopback }, traffic };
}
