import { again } from "../../../shared/domain/evidence.ts";
import { isControlPlane, type Node } from "../../../shared/domain/facts/nodes.ts";
import { isStopped, type Unit, unitJournal, units } from "../../../shared/domain/facts/units.ts";
import { expected, type NoFault } from "../../../shared/domain/finding.ts";
import { type Inquiry, need, orElse, readList } from "../../../shared/domain/inquiry.ts";
import { MINUTE, SECOND } from "../../../shared/domain/time.ts";

const RUNTIME_UNITS: Record<string, string> = { containerd: "containerd", "cri-o": "crio", docker: "docker" };

/** Long enough for a restart by hand or by a package upgrade to show. */
const SECOND_LOOK_MS = 3 * SECOND;

/** These run the kubelet and the runtime under one unit of their own. */
export function distributionOf({ metadata, status }: Node): "rke2" | "k3s" | undefined {
  const version = status.nodeInfo.kubeletVersion ?? "";
  return (["rke2", "k3s"] as const).find(
    (name) => version.includes(`+${name}`) || `${name}.io/node-args` in metadata.annotations,
  );
}

export function kubeletUnit(node: Node): string {
  const distribution = distributionOf(node);
  if (!distribution) return "kubelet";
  if (!isControlPlane(node)) return `${distribution}-agent`;
  return distribution === "k3s" ? "k3s" : "rke2-server";
}

/** Undefined when the runtime has no unit of its own. */
export function runtimeUnit(node: Node): string | undefined {
  const runtime = node.status.nodeInfo.containerRuntimeVersion?.split(":")[0] ?? "";
  return distributionOf(node) ? undefined : RUNTIME_UNITS[runtime];
}

export interface Service {
  unit: Unit;
  state: "running" | "stopped" | "crash-looping" | "changing" | "masked" | "missing";
  /** As a sentence. */
  seen: string;
}

function stateOf(first: Unit, second: Unit): Service["state"] {
  if (second.loadState === "masked") return "masked";
  if (second.loadState !== "loaded") return "missing";
  const gaveUp =
    second.activeState === "failed" && (second.restarts > 0 || second.result === "start-limit-hit");
  const waitsToRetry = [first, second].every(({ subState }) => subState.startsWith("auto-restart"));
  if (gaveUp || second.restarts > first.restarts || (waitsToRetry && second.restarts > 0))
    return "crash-looping";
  if (first.activeState !== second.activeState || first.invocation !== second.invocation) return "changing";
  if (isStopped(second)) return "stopped";
  return second.activeState === "active" ? "running" : "changing";
}

/** Reads the unit twice. Every playbook asks for the same units, so a node is asked only those two times. */
export function* service(node: Node, unitName: string): Inquiry<Service> {
  const { name } = node.metadata;
  const names = [kubeletUnit(node), runtimeUnit(node) ?? []].flat();
  const fact = units({ node: name, names });
  const first = (yield* need(fact)).find((unit) => unit.name === unitName);
  const unit = (yield* need(again(fact, SECOND_LOOK_MS))).find((found) => found.name === unitName);
  if (!first || !unit) throw new Error(`${unitName} is not among the units that were read`);
  const seen = `systemd on ${name} has ${unitName} as ${unit.activeState} (${unit.subState}), with the result "${unit.result}" and ${unit.restarts} automatic restarts.`;
  return { unit, state: stateOf(first, unit), seen };
}

/** The journal only helps a reader, so failing to get it changes no verdict. */
export function* lastWords(node: string, unit: string): Inquiry<string[]> {
  const lines = yield* orElse(readList(unitJournal({ node, unit })), () => []);
  return lines.map((line) => `Journal of ${unit}: ${line}`);
}

export function beingRemoved({ metadata, spec }: Node): NoFault | undefined {
  const scaledDown = spec.taints.some(({ key }) => key === "ToBeDeletedByClusterAutoscaler");
  if (!metadata.deletionTimestamp && !scaledDown) return undefined;
  return expected(`${metadata.name} is being removed from the cluster`, { lookAgainInMs: 10 * MINUTE });
}

export function masked(node: string, { unit, seen }: Service): NoFault {
  return expected(`Someone has masked ${unit.name} on ${node}, so it is meant to stay down`, {
    evidence: [seen],
  });
}
