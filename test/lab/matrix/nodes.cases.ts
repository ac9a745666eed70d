import { nodeFaults, nodeLabConfig, produce, removeFault, startNodeLab } from "../node-faults.ts";
import { defineArea } from "./case.ts";

export default defineArea({
  start: startNodeLab,
  config: nodeLabConfig,
  cases: [
    { name: "healthy, with SSH", causes: [], labels: { node: "n1" } },
    ...Object.entries(nodeFaults).map(([name, fault]) => ({
      name,
      causes: [fault.cause],
      labels: { node: fault.node },
      inject: (world) => produce(world, [fault]),
      heal: (world) => removeFault(world, fault),
      works: (world) => fault.works(world, fault.node),
      ...(fault.repaired && { ends: "repaired" as const }),
    })),
  ],
});
