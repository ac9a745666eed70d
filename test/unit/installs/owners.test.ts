import { describe, expect, test } from "vitest";
import { idOf } from "../../../functions/demo/simulation/objects.ts";
import { ownerOf } from "../../../functions/playbooks/lib/ownership.ts";
import type { Fixture } from "../../support/fixture.ts";
import { mix } from "../../support/network-scenes.ts";
import { diagnoseWithAll } from "../../support/test-fault.ts";

const files = import.meta.glob<Fixture | Fixture[]>("../../fixtures/*.ts", {
  eager: true,
  import: "default",
});
const fixtures = Object.values(files).flat();

const KAPP = { "kapp.k14s.io/app": "1700000000000000000" };
const EDITS = ["set-field", "delete-object"];
/** These make an object, or leave it to its owner to make another. */
const OTHER_WRITES = ["restart-pod", "create-object", "approve-certificate", "replace-machine"];

test.each([
  [{ labels: { ...KAPP, "app.kubernetes.io/managed-by": "Helm" } }, "Carvel package"],
  [
    { annotations: { "meta.helm.sh/release-name": "rke2-calico" } },
    "HelmChartConfig kube-system/rke2-calico",
  ],
])("a lasting change to an object with %j is made in its %s", (marks, source) => {
  expect(ownerOf({ labels: {}, annotations: {}, ownerReferences: [], ...marks }).source).toContain(source);
});

describe.each(fixtures.map((one) => [[one.playbook, one.variant].filter(Boolean).join(", "), one]))(
  "the plan of %s",
  (_, fixture) => {
    const diagnoseOwning = (plural, id) =>
      diagnoseWithAll(
        mix(fixture, { arrange: ({ objects }) => objects.edit(plural, id, { metadata: { labels: KAPP } }) }),
      );

    test("edits no owned object, unless it is approved as a stop-gap", async () => {
      const { plan, cluster } = await diagnoseWithAll(fixture);
      const writes = plan?.steps.filter(({ object }) => object) ?? [];
      expect(writes.filter(({ action }) => ![...EDITS, ...OTHER_WRITES].includes(action))).toEqual([]);

      for (const { object } of writes.filter(({ action }) => EDITS.includes(action))) {
        const owned = await diagnoseOwning(object.plural, idOf(object));
        expect(owned.finding.verdict).toBe("fault");
        if (owned.plan) expect(owned.plan).toMatchObject({ risk: "approve", ends: "mitigated", once: true });
        else expect(owned.finding.instructions.join()).toContain("Carvel package");
      }

      const restarts = writes.some(({ action }) => action === "restart-pod");
      if (restarts && cluster.objects.find("daemonsets", "kube-system/calico-node")) {
        const owned = await diagnoseOwning("daemonsets", "kube-system/calico-node");
        expect([owned.plan.risk, owned.plan.steps.length]).toEqual([plan.risk, plan.steps.length]);
      }
    });
  },
);
