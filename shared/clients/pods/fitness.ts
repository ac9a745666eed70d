import { KUBELET_SILENCE_MS, NODE_LEASES } from "../../domain/facts/leases.ts";
import { addressOf, conditionOf, isTalos, isWindows, type Node } from "../../domain/facts/nodes.ts";
import { Failure } from "../../domain/failure.ts";
import { shellWord } from "../../domain/text.ts";
import { formatDuration } from "../../domain/time.ts";
import { readHeartbeats } from "../kube/leases.ts";
import type { KubeReader } from "../kube.ts";
import { MissingProgram } from "../node-shell.ts";

const RUNTIME_DOWN = /container runtime is down|PLEG is not healthy/;

/** The Lease shows a dead kubelet half a minute before the Node does. It is a hint, so it may be unreadable. */
export async function kubeletSilenceMs(kube: KubeReader, node: string): Promise<number> {
  const [lease] = await readHeartbeats(kube, NODE_LEASES, node).catch((error: unknown) => {
    if (error instanceof Failure) return [];
    throw error;
  });
  return lease?.silentMs ?? 0;
}

/** Why a pod on this node would never start, if that is known beforehand. */
export function unfitForPods(node: Node, silentMs: number): Failure | undefined {
  const { name } = node.metadata;
  const ready = conditionOf(node, "Ready");
  const unfit = (why: string, remedy: string) =>
    new Failure("refused", `No probe pod can run on ${name}: ${why}`, remedy);
  const look = (unit: string) =>
    isTalos(node)
      ? `Look at the ${unit} with: talosctl -n ${shellWord(addressOf(node) ?? name)} service`
      : `Look at the ${unit} on ${name}, or set nodeAccess.ssh so that kubemend can.`;

  if (isWindows(node)) return unfit("it runs Windows", "Check it by hand.");
  if (!ready || ready.status === "Unknown") return unfit("its kubelet is not reporting", look("kubelet"));
  if (silentMs > KUBELET_SILENCE_MS) {
    return unfit(`its kubelet has been silent for ${formatDuration(silentMs)}`, look("kubelet"));
  }
  if (RUNTIME_DOWN.test(ready.message ?? "")) return unfit("its container runtime is down", look("runtime"));
  return undefined;
}

/** Why the host's own programs cannot be run, from a pod or over SSH. */
export function unfitForHostCommands(node: Node): Failure | undefined {
  if (!isTalos(node)) return undefined;
  const { name } = node.metadata;
  return new MissingProgram(
    `This check cannot run on ${name}: Talos has no shell, SSH or systemd`,
    `Look there with talosctl -n ${shellWord(addressOf(node) ?? name)}.`,
  );
}

export function unfitForPodNetwork(node: Node): Failure | undefined {
  if (!conditionOf(node, "Ready")?.message?.includes("NetworkPluginNotReady")) return undefined;
  const reason = `No pod can get an address on ${node.metadata.name}: its network plugin is not ready`;
  return new Failure("refused", reason, "Install or mend the CNI.");
}

export function isUnderPressure(node: Node): boolean {
  return ["DiskPressure", "MemoryPressure", "PIDPressure"].some(
    (type) => conditionOf(node, type)?.status === "True",
  );
}
