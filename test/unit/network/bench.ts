import { test } from "vitest";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { calicoModule } from "../../../functions/hosts/modules/calico.ts";
import { networkModule } from "../../../functions/hosts/modules/network.ts";
import { networkFaults } from "../../support/network-faults.ts";
import { mix, type Piece } from "../../support/network-scenes.ts";
import { workbench } from "../../support/simulated-diagnosis.ts";
import { type Expected, expectVerdict } from "../../support/test-fault.ts";

const [common, own] = [calicoModule.parts(), networkModule.parts()];

/** All the network playbooks, with the real probes and actions, over a simulated cluster made of these pieces. */
export function benchOf(...pieces: Piece[]) {
  const fixture = mix(...pieces);
  const cluster = simulateCluster(fixture.cluster);
  fixture.arrange(cluster);
  const parts = {
    playbooks: networkModule.playbooks,
    probes: [...common.probes, ...own.probes],
    actions: [...common.actions, ...own.actions],
  };
  return { cluster, ...workbench(cluster, parts, fixture) };
}

/**
 * Each row changes one thing about the playbook's own fault. Whatever that playbook then says, no other may
 * offer a repair.
 */
export function lookAlikes(cause: keyof typeof networkFaults, rows: [string, Piece, Expected][]) {
  test.each(rows)(`${cause}: %s`, async (_, change, expected) => {
    expectVerdict(await benchOf(networkFaults[cause], change).diagnose(), cause, expected);
  });
}

/** Diagnoses the fault, and gives the result of its proof before and after the cluster has changed so. */
export async function proofsOf(cause: keyof typeof networkFaults, ...cure: Piece[]) {
  const before = benchOf(networkFaults[cause]);
  const { finding } = await before.diagnose();
  const after = benchOf({ cluster: networkFaults[cause].cluster }, ...cure);
  return [(await before.prove(finding)).result, (await after.prove(finding)).result];
}
