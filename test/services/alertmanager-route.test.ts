import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fleetOf } from "../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../functions/demo/simulation/simulate.ts";
import { alertsModule } from "../../functions/hosts/modules/alerts.ts";
import { ROLES, serve } from "../../functions/hosts/server.ts";
import { Config } from "../../shared/config/schema.ts";
import { silentLog } from "../../shared/log.ts";
import { exampleIn } from "../support/doc-examples.ts";
import { root, tool } from "../support/helm.ts";
import { freePort, startProgram } from "./servers/program.ts";

test("a real Alertmanager with the shipped route delivers the test alert of docs/alerts.md", async () => {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-route-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const config = Config.parse({
    listen: "127.0.0.1:0",
    store: { url: "sqlite::memory:" },
    patrol: false,
    clusters: [{ name: "prod" }],
    tokens: [{ name: "alertmanager", role: "sender", token: "the-sender-token" }],
  });
  const fleet = fleetOf(simulateCluster({ name: "prod" }));
  const server = await serve(config, ROLES, { fleet, log: silentLog, modules: [alertsModule] });
  onTestFinished(server.stop);

  const shipped = readFileSync(join(root, "infra/alertmanager/alertmanager.yaml"), "utf8");
  const local = shipped
    .replace(/http:\/\/[^/]+/, server.url)
    .replace("/etc/alertmanager/secrets/kubemend", folder)
    .replace("group_wait: 5s", "group_wait: 0s");
  writeFileSync(join(folder, "alertmanager.yaml"), local);
  writeFileSync(join(folder, "sender-token"), "the-sender-token");
  const address = `127.0.0.1:${await freePort()}`;
  const alertmanager = await startProgram(
    [
      ...["prometheus-alertmanager", `--config.file=${folder}/alertmanager.yaml`, `--storage.path=${folder}`],
      ...[`--web.listen-address=${address}`, "--cluster.listen-address="],
    ],
    (output) => output.includes("Listening"),
  );
  onTestFinished(() => alertmanager.stop());

  const [command] = exampleIn("alerts.md", "amtool alert add").split("\n");
  const [program, ...args] = command.replace(/http:\/\/\S+/, `http://${address}`).split(" ");
  tool(program, args);
  await expect
    .poll(() => server.runtime.store.findSignals({}, 10))
    .toMatchObject([{ name: "KubemendDeliveryTest", incidentId: null, reason: expect.any(String) }]);
});
