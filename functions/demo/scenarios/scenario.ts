import type { Incident } from "../../../shared/domain/incident.ts";
import type { NewSignal } from "../../../shared/domain/signal.ts";
import type { Runtime } from "../../worker/runtime.ts";
import type { SimulatedCluster } from "../simulation/cluster.ts";

/** One fault, set up in clusters of its own. */
export interface Stage {
  /** The first is where the incident is expected. Names must differ between scenarios. */
  clusters: [SimulatedCluster, ...SimulatedCluster[]];
  /** The labels of an alert that Alertmanager sends, or a watcher's poll that gives its signals. */
  trigger:
    | { alert: Record<string, string>; summary: string }
    | { watch(runtime: Runtime): Promise<NewSignal[]> };
  /** Looks at the simulation itself, not at what kubemend says. It must be true before the trigger. */
  isBroken(): boolean;
}

export interface Scenario {
  /** The playbook whose finding must come first. */
  playbook: string;
  /** What the operator sees, in a sentence or two. */
  story: string;
  /** Its keys under `policy.playbooks`, to shorten waits. The mode is `auto`, and approvals are given. */
  settings?: Record<string, unknown>;
  setUp(): Stage;
  /** After `repaired` or `mitigated` the stage must no longer be broken. After `no-action` nothing may be written. */
  ends: Incident["status"];
}
