import type { Lab } from "../harness/lab.ts";

/** One trial of the confusion matrix. The cases of an area run in turn on one cluster, in any selection. */
export interface Case<World> {
  /** Unique within its area. */
  name: string;
  /** The `cause` of each injected fault. Empty for a cluster that is healthy, or broken by design. */
  causes: string[];
  /** More labels for the alert, such as `{ node: "n2" }`. They may place it, and never name the fault. */
  labels?: Record<string, string>;
  /** Produces the faults, and returns once they show. */
  inject?(world: World): Promise<unknown>;
  /** Leaves the cluster healthy for the next case, whether or not kubemend has repaired anything. */
  heal?(world: World): Promise<unknown>;
  /** Tries what the fault breaks, without kubemend. It must be false after `inject`, and true after a repair. */
  works?(world: World): Promise<boolean>;
  /** For a fault with a plan: how its incident ends when `--repair` approves that. Needs `works`. */
  ends?: "repaired" | "mitigated";
  /** Under `--repair`, the repair is then undone, and `works` must be false again. */
  undoBreaksIt?: boolean;
}

/** A file `NAME.cases.ts` in this folder exports one as its default. */
export interface Area<World extends { lab: Lab }> {
  /** Starts a healthy cluster. The runner calls `stop`, if there is one, and `lab.stop`. */
  start(): Promise<World & { stop?(): Promise<unknown> }>;
  /** Overrides for the harness's `serve`. The runner sets `policy.mode`. */
  config?(world: World): { policy?: object; [key: string]: unknown };
  cases: Case<World>[];
}

export const defineArea = <World extends { lab: Lab }>(area: Area<World>) => area;
