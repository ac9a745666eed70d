import { conditionOf, type Node } from "../../../shared/domain/facts/nodes.ts";

export const nameOf = ({ metadata }: Node): string => metadata.name;

/** Whether the Node's conditions are its kubelet's own word, and not the controller's guess. */
export function isReporting(node: Node): boolean {
  const status = conditionOf(node, "Ready")?.status;
  return status === "True" || status === "False";
}

/** The rest of the message differs by runtime. */
export function lacksNetwork(node: Node): boolean {
  const ready = conditionOf(node, "Ready");
  return ready?.status === "False" && (ready.message ?? "").includes("NetworkPluginNotReady");
}

/** What is wrong with a node besides its network plugin. A kubelet joins several errors as "[a, b]". */
export function otherTrouble(node: Node): string[] {
  const ready = conditionOf(node, "Ready");
  const message = ready?.status === "False" ? (ready.message ?? ready.reason ?? "NotReady") : "";
  const errors = /^\[.*\]$/s.test(message) ? message.slice(1, -1).split(", ") : [message];
  const pressures = ["MemoryPressure", "DiskPressure", "PIDPressure"];
  return [
    ...errors.filter((error) => error && !error.includes("NetworkPluginNotReady")),
    ...pressures.filter((type) => conditionOf(node, type)?.status === "True"),
  ];
}
