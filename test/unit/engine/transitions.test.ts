import { expect, test } from "vitest";
import { Change } from "../../../functions/worker/incidents/change.ts";
import { TRANSITIONS } from "../../../functions/worker/incidents/transitions.ts";
import { isOpen, Status } from "../../../shared/domain/incident.ts";
import { auto, rig } from "../../support/engine/rig.ts";

test("a change of status that the table does not list is refused, and nothing is stored", async () => {
  const { world, alert, latest, store } = await rig(auto());
  world.set("n1", "off");
  await alert("n1");
  const incident = await latest();

  const saving = store.transact((tx) =>
    new Change({ plugins: { observers: [], actions: [] } }, tx, 0, undefined).save(incident, {
      status: "verifying",
    }),
  );
  await expect(saving).rejects.toThrow("cannot go from repaired to verifying");
  expect(await latest()).toEqual(incident);
});

test("an open incident counts as repaired or mitigated only after its proof", () => {
  const succeeds = (status) => TRANSITIONS[status].some((to) => to === "repaired" || to === "mitigated");
  expect(Status.options.filter((status) => isOpen({ status }) && succeeds(status))).toEqual(["verifying"]);
});
