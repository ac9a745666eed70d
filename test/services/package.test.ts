import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { exampleIn } from "../support/doc-examples.ts";
import { clientOf, TOKEN } from "./servers/kubemend.ts";
import { freePort, startProgram } from "./servers/program.ts";
import { standInCluster } from "./servers/stand-in-cluster.ts";

const checkout = join(import.meta.dirname, "../..");
const folder = mkdtempSync(join(tmpdir(), "kubemend-installed-"));
const bin = (name) => join(folder, "node_modules/.bin", name);
const tsc = join(checkout, "node_modules/.bin/tsc");
const run = (file, args, cwd = folder) => promisify(execFile)(file, args, { cwd });
const write = (name, text) => writeFileSync(join(folder, name), text);

beforeAll(async () => {
  await run(tsc, ["-p", "tsconfig.types.json"], checkout);
  // Other tests are running dist/, so it is packed as it is and not built again.
  await run("npm", ["pack", "--ignore-scripts", "--pack-destination", folder], checkout);
  const [tarball] = readdirSync(folder);
  write("package.json", '{ "type": "module", "private": true }');
  await run("npm", ["install", "--ignore-scripts", "--no-audit", "--prefer-offline", `./${tarball}`]);
  // SQLite's addon takes a minute to compile, so the checkout's build of it is used.
  const addon = "node_modules/better-sqlite3/build/Release/better_sqlite3.node";
  cpSync(join(checkout, addon), join(folder, addon));
  write("wrong-log-level.ts", exampleIn("runbooks.md", "export default definePlaybook"));
  write("restart-stuck-ingress.yaml", exampleIn("runbooks.md", "name: restart-stuck-ingress"));
}, 400_000);
afterAll(() => rmSync(folder, { recursive: true }));

test("the installed package runs its demo", async () => {
  expect((await run(bin("kubemend"), ["demo"])).stdout).toContain("calico-vxlan");
});

test("the manual's playbook type-checks against the installed types, and passes the manual's test", async () => {
  write(
    "wrong-log-level.test.mjs",
    `${exampleIn("runbooks.md", "tryPlaybook(playbook")}console.log("passed");`,
  );
  expect((await run(bin("jiti"), ["wrong-log-level.test.mjs"])).stdout).toBe("passed\n");

  const check = (file) => run(tsc, ["--noEmit", "--strict", "--module", "nodenext", "--skipLibCheck", file]);
  await check("wrong-log-level.ts");
  write(
    "mistaken.ts",
    exampleIn("runbooks.md", "export default definePlaybook").replace(
      "settings.wanted })",
      "settings.wnated })",
    ),
  );
  await expect(check("mistaken.ts")).rejects.toMatchObject({ stdout: expect.stringContaining("wnated") });
});

test("the installed server runs the manual's playbook and runbook on a stand-in cluster", async () => {
  const { cluster, entry } = await standInCluster({ name: "prod" });
  const { objects } = cluster;
  objects.put({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "shop", name: "app" },
    data: { logLevel: "debug" },
  });
  const ownerReferences = [
    { apiVersion: "apps/v1", kind: "ReplicaSet", name: "ingress", uid: "set", controller: true },
  ];
  const putPod = (name, status) =>
    objects.put({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { namespace: "ingress", name, labels: { app: "ingress" }, ownerReferences },
      spec: { nodeName: "n2" },
      status: {
        phase: "Running",
        conditions: [{ type: "Ready", status, lastTransitionTime: "2020-01-01T00:00:00Z" }],
      },
    });
  putPod("stuck", "False");
  objects.changes.on(
    "change",
    ({ type, object }) => type === "deleted" && object.metadata.name === "stuck" && putPod("fresh", "True"),
  );

  const config = {
    listen: `127.0.0.1:${await freePort()}`,
    store: { url: "sqlite:kubemend.db" },
    patrol: false,
    clusters: [entry],
    policy: { mode: "auto" },
    tokens: [{ name: "tests", role: "operator", token: TOKEN }],
    runbooks: ["wrong-log-level.ts", "restart-stuck-ingress.yaml"],
  };
  write("kubemend.yaml", JSON.stringify(config));
  const argv = [bin("kubemend"), "serve", "--config", join(folder, "kubemend.yaml")];
  const server = await startProgram(argv, (output) => output.includes("is serving"), {
    env: { HOME: folder },
  });
  onTestFinished(() => server.stop());

  const client = clientOf(`http://${config.listen}`);
  await client.alert({ alertname: "IngressStuck", node: "n2" });
  const outcomes = async () =>
    (await client.all("incidents"))
      .map(({ status, findings }) => `${findings[0]?.playbook} ${status}`)
      .sort();
  await expect.poll(outcomes).toEqual(["restart-stuck-ingress repaired", "wrong-log-level repaired"]);
  expect(cluster.kube.writes.toSorted()).toEqual(["delete pods/stuck", "patch configmaps/app"]);

  const { id } = (await client.all("incidents")).find(
    ({ findings }) => findings[0].playbook === "wrong-log-level",
  );
  write("incident.json", JSON.stringify(await client.get(`incidents/${id}/export`)));
  const replayed = await run(bin("kubemend"), ["replay", "incident.json", "--config", "kubemend.yaml"]).catch(
    (exit) => exit,
  );
  expect(replayed).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("The shop logs at debug level"),
  });
});

test("the installed server refuses a broken runbook at start, with its file and line", async () => {
  write("broken.yaml", exampleIn("runbooks.md", "name: restart-stuck-ingress").replace("alert:", "alrt:"));
  write("broken-config.yaml", "runbooks: [broken.yaml]");
  await expect(run(bin("kubemend"), ["serve", "--config", "broken-config.yaml"])).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining('broken.yaml, line 3: unknown key "alrt"'),
  });
});
