import { basename } from "node:path";
import { expect, test } from "vitest";
import type { Fixture } from "../support/fixture.ts";
import { alarmsIn, diagnoseWithAll, expectOnlyClaim } from "../support/test-fault.ts";

const files = import.meta.glob<Fixture | Fixture[]>("../fixtures/*.ts", { eager: true, import: "default" });
const fixtures = Object.entries(files).flatMap(([file, exported]) =>
  [exported]
    .flat()
    .map(
      (fixture) => [[basename(file, ".ts"), fixture.variant].filter(Boolean).join(", "), fixture] as const,
    ),
);

test.each(fixtures)("exactly one playbook claims %s", (_, fixture) => expectOnlyClaim(fixture));

test.each([
  ["a VXLAN cluster", {}],
  ["a VXLAN cluster on a recent Calico", { calicoVersion: "v3.32.1" }],
  ["an IPIP cluster", { cni: "ipip" }],
  ["a single node", { nodes: 1 }],
] as const)("no playbook claims %s that is healthy", async (_, cluster) => {
  const { findings } = await diagnoseWithAll({ cluster });
  expect(alarmsIn(findings)).toEqual([]);
});

test.each(["vxlan", "ipip"] as const)("a patrol of a healthy %s cluster starts no pod", async (cni) => {
  const { findings, cluster } = await diagnoseWithAll({ cluster: { cni }, scene: { thorough: false } });
  expect(alarmsIn(findings)).toEqual([]);
  expect(cluster.commandLog).toEqual([]);
});
