import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { exampleIn } from "../support/doc-examples.ts";
import { root } from "../support/helm.ts";
import { freePort, startProgram } from "./servers/program.ts";

test("staged under a strict umask, it serves as another user with the systemd config of docs/deploy.md", async () => {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-staged-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [opt, etc, state] = ["opt", "etc", "state"].map((name) => join(folder, name));
  const stage = `umask 077; "${process.execPath}" scripts/stage.mjs "${opt}"`;
  execFileSync("sh", ["-ec", stage], { cwd: root });
  expect(execFileSync("find", [opt, "-not", "-perm", "-o=r"], { encoding: "utf8" })).toBe("");
  expect(spawnSync("sh", ["-ec", stage], { cwd: root }).stderr.toString()).toContain("is not empty");

  for (const path of [etc, state]) mkdirSync(path);
  const config = exampleIn("deploy.md", "certFile: tls.crt")
    .replace(":9750", `127.0.0.1:${await freePort()}`)
    .replaceAll("/etc/kubemend", etc)
    .replace("/var/lib/kubemend", state);
  writeFileSync(join(etc, "config.yaml"), config);
  const prepare = `
    for role in sender operator; do openssl rand -hex 32 >$role-token; done
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kubemend -out tls.crt -keyout tls.key
    chmod -R a+rX .`;
  execFileSync("sh", ["-ec", prepare], { cwd: etc, stdio: "ignore" });
  chmodSync(folder, 0o755);
  chmodSync(state, 0o777);

  const server = await startProgram(
    [join(opt, "bin/kubemend"), "serve", "--config", join(etc, "config.yaml")],
    (output) => output.includes("is serving"),
    { user: "daemon", cwd: folder, env: { HOME: state } },
  );
  onTestFinished(() => server.stop());
  expect(server.output()).toContain('"url":"https://127.0.0.1');
  expect(await server.stop("SIGTERM")).toBe(0);
});
