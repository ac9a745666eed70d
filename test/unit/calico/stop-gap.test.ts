import { expect, onTestFinished, test } from "vitest";
import { signalsFor } from "../../../functions/demo/play.ts";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { assemble } from "../../../functions/hosts/assemble.ts";
import { Config } from "../../../shared/config/schema.ts";
import { silentLog } from "../../../shared/log.ts";

test("a stop-gap waits for approval in auto mode, and is not repeated once Helm has reverted it", async () => {
  const cluster = simulateCluster();
  const annotations = { "meta.helm.sh/release-name": "calico" };
  cluster.objects.edit("felixconfigurations", "default", {
    metadata: { annotations },
    spec: { vxlanEnabled: false },
  });
  const config = Config.parse({
    store: { url: "sqlite::memory:" },
    patrol: false,
    clusters: [{ name: cluster.name }],
    policy: { mode: "auto", coolDown: "0s" },
  });
  const { runtime, engine, close } = await assemble(config, { fleet: fleetOf(cluster), log: silentLog });
  onTestFinished(close);
  await engine.startWorker();
  const incidents = () => runtime.store.findIncidents({ merged: false });
  const alert = async (alertname) =>
    runtime.engineApi.accept(
      await signalsFor(runtime, {
        clusters: [cluster],
        trigger: { alert: { alertname, node: "n1" }, summary: "" },
      }),
    );

  await alert("PodsCannotTalk");
  await expect.poll(incidents).toMatchObject([{ status: "awaiting-approval" }]);
  expect(cluster.kube.writes).toEqual([]);
  const [{ id, plan }] = await incidents();
  await runtime.engineApi.approve(id, plan.hash, { name: "operator", via: "test" });
  await expect.poll(incidents).toMatchObject([{ status: "mitigated" }]);
  expect(cluster.network.podTrafficFlows()).toBe(true);

  cluster.setVxlanEnabled(false);
  await alert("DnsTimesOut");
  await expect
    .poll(incidents)
    .toMatchObject([{ id, status: "escalated", summary: expect.stringContaining("Helm release calico") }]);
  expect(cluster.kube.writes).toEqual(["patch felixconfigurations/default"]);
});
