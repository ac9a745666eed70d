import type { Rights } from "../../../shared/domain/playbook.ts";
import type { Action, Runbook } from "./schema.ts";

const core = (resource: string, verbs: string[], namespace?: string): Rights => ({
  apiGroups: [""],
  resources: [resource],
  verbs,
  namespace,
});

/** A unit is read and restarted through the probe pod or SSH, which have checks of their own. */
function rightsOfAction({ restartPod, cordon, drain, uncordon, runJob }: Action): Rights[] {
  if (restartPod) return [core("pods", ["list", "get", "delete"], restartPod.namespace)];
  if (cordon || uncordon) return [core("nodes", ["patch"])];
  if (drain)
    return [core("nodes", ["patch"]), core("pods", ["list", "get"]), core("pods/eviction", ["create"])];
  if (!runJob) return [];
  const jobs = { apiGroups: ["batch"], resources: ["jobs"], namespace: runJob.namespace };
  return [
    { ...jobs, verbs: ["get", "create"] },
    { ...jobs, verbs: ["delete"], otherwise: "a running Job cannot be stopped" },
    core("events", ["list"], runJob.namespace),
  ];
}

export function rightsOf({ preconditions, check, actions }: Runbook): Rights[] {
  const reads = [...preconditions, ...check].flatMap(({ pod }) =>
    pod ? core("pods", ["list"], pod.namespace) : [],
  );
  return [core("nodes", ["list", "get"]), ...reads, ...actions.flatMap(rightsOfAction)];
}
