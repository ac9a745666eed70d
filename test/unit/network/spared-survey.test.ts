import { expect, test } from "vitest";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { networkSysctls } from "../../../shared/domain/facts/kernel.ts";
import { allParts } from "../../support/all-parts.ts";
import { cannotRead, mix, sysctls } from "../../support/network-scenes.ts";
import { workbench } from "../../support/simulated-diagnosis.ts";

const vxlanOff = { arrange: (cluster) => cluster.setVxlanEnabled(false) };

test.each([
  ["all is well", [], true, []],
  ["VXLAN is off", [vxlanOff], false, ["vxlan-disabled"]],
  [
    "VXLAN is off, and a node does not forward",
    [vxlanOff, sysctls("n2", { "net/ipv4/ip_forward": 0, "net/ipv4/conf/eth0/forwarding": 0 })],
    true,
    ["ip-forward-off", "vxlan-disabled"],
  ],
  [
    "VXLAN is off, and forwarding cannot be read",
    [vxlanOff, cannotRead(networkSysctls)],
    true,
    ["vxlan-disabled"],
  ],
])("whether the survey is sent when %s", async (_, pieces, surveyed, causes) => {
  const fixture = mix(...pieces);
  const cluster = simulateCluster();
  fixture.arrange(cluster);
  const parts = await allParts(cluster);
  const { claims, facts } = await workbench(cluster, parts, fixture).diagnose();
  await parts.close();

  expect(claims.map(({ finding }) => finding.cause)).toEqual(causes);
  expect(facts.some(({ kind }) => kind === "traffic")).toBe(surveyed);
});
