import { nodes } from "../../../shared/domain/facts/nodes.ts";
import { readList } from "../../../shared/domain/inquiry.ts";
import type { StandDown } from "../../../shared/domain/stand-down.ts";
import { CORDONED_FOR } from "../../../shared/domain/steps/maintenance.ts";

/** Whoever cordoned a node is working on it. */
export const cordonedStandDown: StandDown = {
  name: "cordoned nodes",
  *check({ nodes: names, incidentId }) {
    if (names.length === 0) return undefined;
    const cordoned = (yield* readList(nodes())).find(
      ({ metadata: { name, annotations }, spec }) =>
        names.includes(name) && spec.unschedulable && annotations[CORDONED_FOR] !== incidentId,
    );
    return cordoned && `someone else has cordoned ${cordoned.metadata.name}`;
  },
};
