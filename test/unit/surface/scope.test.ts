import { expect, onTestFinished, test } from "vitest";
import { Failure } from "../../../shared/domain/failure.ts";
import { startServer } from "../../support/front-door.ts";

test("a token for one cluster is told nothing of another", async () => {
  const server = await startServer({ names: ["prod", "staging"] });
  onTestFinished(server.stop);
  const [, staging] = server.clusters;
  const waiting = await server.breakVxlan(staging);
  await server.call("POST", `/api/v1/incidents/${waiting.id}/approve`, {
    body: { planHash: waiting.plan.hash },
  });
  await server.until(waiting.id, "repaired");
  staging.kube.list = async () => {
    throw new Failure("unavailable", "Cluster staging does not answer", "Check it.");
  };
  await server.runtime.engineApi.heardFrom("a-sender-of-staging");
  await server.runtime.engineApi.pollNow("nodes/");
  const sourcesSeenBy = async (as) => (await server.get("status", as)).sources.map(({ name }) => name).sort();
  await expect
    .poll(() => sourcesSeenBy("operator"))
    .toEqual(["a-sender-of-staging", "nodes/prod", "nodes/staging"]);

  expect(await sourcesSeenBy("prod-operator")).toEqual(["nodes/prod"]);
  expect((await server.get("status", "operator")).fleetBudget.repairsLastHour).toBe(1);
  expect((await server.get("status", "prod-operator")).fleetBudget.repairsLastHour).toBe(0);
  for (const path of ["/api/v1/status", "/status", "/"]) {
    const { status, text } = await server.call("GET", path, { as: "prod-operator" });
    expect([path, status]).toEqual([path, 200]);
    expect(text).not.toContain("staging");
  }
});
