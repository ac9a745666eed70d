import { isIPv6 } from "node:net";
import { toolboxImage } from "./image.ts";
import { isReady } from "./kube.ts";
import type { Lab } from "./lab.ts";
import { type RunOptions, until } from "./process.ts";

export type LabPod = Awaited<ReturnType<typeof startPod>>;

export const echoPort = 7000;

/** An IPv6 socket takes IPv4 too. */
function echoServer(lab: Lab) {
  const six = lab.ipv6 ? "6" : "";
  return `socat UDP${six}-RECVFROM:${echoPort},fork PIPE & exec socat TCP${six}-LISTEN:${echoPort},fork,reuseaddr PIPE`;
}

/** A running pod on the pod network. By default it echoes TCP and UDP. */
export async function startPod(
  lab: Lab,
  nodeName: string,
  {
    name = `echo-${nodeName}`,
    command = ["sh", "-c", echoServer(lab)],
    labels = { app: "echo" },
    namespace = "default",
  } = {},
) {
  await lab.kube.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace, labels },
    spec: {
      nodeName,
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 0,
      tolerations: [{ operator: "Exists" }],
      containers: [{ name: "main", image: toolboxImage, command }],
    },
  });
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  const addresses: string[] = await until(`pod ${name} to run`, async () => {
    const pod = await lab.kube.get(path);
    return isReady(pod) && pod.status.podIPs?.map(({ ip }) => ip);
  });
  const [address] = addresses;
  const node = lab.node(nodeName);
  const netns = await node.sh(`
    for ns in /run/netns/*; do
      if nsenter --net=$ns ip -o addr show to ${address} | grep -q .; then printf %s $ns; fi
    done`);
  return {
    name,
    node: nodeName,
    address,
    addresses,
    /** Runs a program in the pod's network namespace, with no help from the API server or the kubelet. */
    attempt: (argv: string[], options?: RunOptions) =>
      node.attempt(["nsenter", `--net=${netns}`, ...argv], options),
    delete: () => lab.kube.delete(path),
  };
}

/** Whether a line sent from one pod comes back from an echo pod, or from a Service in front of one. */
export async function echoes(from: LabPod, address: string, protocol: "TCP" | "UDP" = "TCP") {
  const host = isIPv6(address) ? `6:[${address}]` : `:${address}`;
  const target = `${protocol}${host}:${echoPort},connect-timeout=2`;
  const { stdout } = await from.attempt(["socat", "-t", "2", "-T", "2", "-", target], { input: "hello\n" });
  return stdout === "hello\n";
}

/** One echo pod per node, and a check of real TCP traffic between every pair, in both directions and each family. */
export async function startTraffic(lab: Lab) {
  const pods = await Promise.all(lab.nodes.map((node) => startPod(lab, node.name)));
  const pairs = pods.flatMap((from) =>
    pods.filter((to) => to !== from).flatMap((to) => to.addresses.map((address) => ({ from, to, address }))),
  );

  /** Such as `["n1>n2", "n1>n2 over IPv6"]`. */
  async function brokenPaths() {
    const answered = await Promise.all(pairs.map(({ from, address }) => echoes(from, address)));
    return pairs
      .filter((_, index) => !answered[index])
      .map(({ from, to, address }) => `${from.node}>${to.node}${isIPv6(address) ? " over IPv6" : ""}`);
  }

  async function state(): Promise<"flowing" | "partial" | "broken"> {
    const { length } = await brokenPaths();
    if (length === 0) return "flowing";
    return length === pairs.length ? "broken" : "partial";
  }

  return { pods, brokenPaths, state };
}
