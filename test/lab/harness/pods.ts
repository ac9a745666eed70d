import { toolboxImage } from "./image.ts";
import { isReady } from "./kube.ts";
import type { Lab } from "./lab.ts";
import { type RunOptions, until } from "./process.ts";

export type LabPod = Awaited<ReturnType<typeof startPod>>;

export const echoPort = 7000;

const echoServer = `socat UDP-RECVFROM:${echoPort},fork PIPE & exec socat TCP-LISTEN:${echoPort},fork,reuseaddr PIPE`;

/** A running pod on the pod network. By default it echoes TCP and UDP. */
export async function startPod(
  lab: Lab,
  nodeName: string,
  { name = `echo-${nodeName}`, command = ["sh", "-c", echoServer], labels = { app: "echo" } } = {},
) {
  await lab.kube.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, labels },
    spec: {
      nodeName,
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 0,
      tolerations: [{ operator: "Exists" }],
      containers: [{ name: "main", image: toolboxImage, command }],
    },
  });
  const path = `/api/v1/namespaces/default/pods/${name}`;
  const address: string = await until(`pod ${name} to run`, async () => {
    const pod = await lab.kube.get(path);
    return isReady(pod) && pod.status.podIP;
  });
  const node = lab.node(nodeName);
  const namespace = await node.sh(`
    for ns in /run/netns/*; do
      if nsenter --net=$ns ip -o addr show to ${address} | grep -q .; then printf %s $ns; fi
    done`);
  return {
    name,
    node: nodeName,
    address,
    /** Runs a program in the pod's network namespace, with no help from the API server or the kubelet. */
    attempt: (argv: string[], options?: RunOptions) =>
      node.attempt(["nsenter", `--net=${namespace}`, ...argv], options),
    delete: () => lab.kube.delete(path),
  };
}

/** Whether a line sent from one pod comes back from an echo pod, or from a Service in front of one. */
export async function echoes(from: LabPod, address: string, protocol: "TCP" | "UDP" = "TCP") {
  const target = `${protocol}:${address}:${echoPort},connect-timeout=2`;
  const { stdout } = await from.attempt(["socat", "-t", "2", "-T", "2", "-", target], { input: "hello\n" });
  return stdout === "hello\n";
}

/** One echo pod per node, and a check of real TCP traffic between every pair, in both directions. */
export async function startTraffic(lab: Lab) {
  const pods = await Promise.all(lab.nodes.map((node) => startPod(lab, node.name)));
  const pairs = pods.flatMap((from) => pods.filter((to) => to !== from).map((to) => ({ from, to })));

  /** Such as `["n1>n2"]`. */
  async function brokenPaths() {
    const answered = await Promise.all(pairs.map(({ from, to }) => echoes(from, to.address)));
    return pairs.filter((_, index) => !answered[index]).map(({ from, to }) => `${from.node}>${to.node}`);
  }

  async function state(): Promise<"flowing" | "partial" | "broken"> {
    const { length } = await brokenPaths();
    if (length === 0) return "flowing";
    return length === pairs.length ? "broken" : "partial";
  }

  return { pods, brokenPaths, state };
}
