import { present } from "../../shared/domain/evidence.ts";
import { units } from "../../shared/domain/facts/units.ts";

export const RUNTIME_DOWN = {
  status: "False",
  reason: "KubeletNotReady",
  message: "container runtime is down",
};
export const UNKNOWN = {
  status: "Unknown",
  reason: "NodeStatusUnknown",
  message: "Kubelet stopped posting node status.",
};

export const STOPPED = { activeState: "inactive", subState: "dead", invocation: "" };

/** Every unit is running, except as `changes` say by name. `later` is what the second reading finds. */
export function unitsAre(changes = {}, later = changes) {
  const running = {
    loadState: "loaded",
    activeState: "active",
    subState: "running",
    result: "success",
    restarts: 0,
    fileState: "enabled",
    invocation: "run-1",
  };
  const reply = ({ names }, fact) =>
    present(names.map((name) => ({ name, ...running, ...(fact.after ? later : changes)[name] })));
  return [units, reply] as const;
}

/** The request of a real kubelet that has been left waiting since the epoch. */
export function servingRequest(node: string, address: string, change = {}, requested = {}) {
  return {
    name: "csr-1",
    uid: "csr-uid-1",
    createdAt: 0,
    signer: "kubernetes.io/kubelet-serving",
    username: `system:node:${node}`,
    groups: ["system:nodes", "system:authenticated"],
    usages: ["digital signature", "server auth"],
    state: "pending",
    requested: {
      commonNames: [`system:node:${node}`],
      organizations: ["system:nodes"],
      dnsNames: [],
      addresses: [address],
      extras: [],
      ...requested,
    },
    ...change,
  };
}
