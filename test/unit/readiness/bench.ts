import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { calicoModule } from "../../../functions/hosts/modules/calico.ts";
import { readinessModule } from "../../../functions/hosts/modules/readiness.ts";
import { workbench } from "../../support/simulated-diagnosis.ts";

const { probes, actions } = calicoModule.parts();

export const parts = {
  playbooks: readinessModule.playbooks,
  probes: [...probes, ...readinessModule.parts().probes],
  actions,
};

/** A simulated cluster after these changes, with the playbooks about a CNI's absence and install. */
export function benchAfter(changes, options = {}, circumstances = {}) {
  const cluster = simulateCluster(options);
  for (const change of [changes].flat()) change(cluster);
  const bench = workbench(cluster, parts, circumstances);
  return {
    ...bench,
    cluster,
    async diagnose() {
      const diagnosis = await bench.diagnose();
      const raised = diagnosis.findings.filter(
        ({ verdict, explainedBy }) => !explainedBy && !["healthy", "not-applicable"].includes(verdict),
      );
      return {
        ...diagnosis,
        of: (name) => diagnosis.findings.find(({ playbook }) => playbook === name),
        /** Such as "cni-absent fault no-cni". */
        raised: raised.map(({ playbook, verdict, cause }) =>
          [playbook, verdict, cause].filter(Boolean).join(" "),
        ),
        steps:
          diagnosis.plan?.steps.map(
            ({ action, object, node }) => `${action} ${node ?? `${object.kind}/${object.name}`}`,
          ) ?? [],
      };
    },
  };
}
