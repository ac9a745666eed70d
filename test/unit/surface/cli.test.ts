import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { unreachable } from "../../../functions/cli/handlers/unreachable.ts";
import { firing, HOSTILE, startServer } from "../../support/front-door.ts";

// The built executable, as a user runs it.
const EXECUTABLE = join(import.meta.dirname, "../../../dist/kubemend.js");
const folder = mkdtempSync(join(tmpdir(), "kubemend-cli-"));
afterAll(() => rmSync(folder, { recursive: true }));

const place = (env) => ({ cwd: folder, env: { HOME: folder, ...env } });

function kubemend(args, env = {}) {
  return new Promise((resolve) => {
    execFile(process.execPath, [EXECUTABLE, ...args.split(" ")], place(env), (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

writeFileSync(join(folder, "bad.yaml"), "policy:\n  playbooks:\n    stale-arp: { joinGrase: 5s }\n");

test.concurrent.for([
  ["--help", 0, "Against a server"],
  ["diagnos", 2, "Did you mean diagnose?"],
  ["diagnose --node a --host b", 2, "cannot be used with"],
  ["diagnose --pod web", 2, "--pod takes NAMESPACE/NAME"],
  ["diagnose --playbook etcd-quorum-lost", 2, "The playbook that finds it is etcd-down"],
  ["diagnose", 3, "there is no kubeconfig"],
  ["serve --config bad.yaml", 2, /bad.yaml, line 3: unknown key "joinGrase".*"joinGrace"/],
  ["config check bad.yaml", 2, "bad.yaml, line 3"],
  ["config schema --json", 0, '"properties"'],
  ["token viewer --json", 0, /"role": "viewer",\s+"token": "\w{64}"/],
  ["playbooks --cluster nope", 0, "lists no cluster nope"],
  ["pause --for 2", 2, "--for must be a duration with a unit"],
  ["replay bad.yaml", 2, "is no exported incident"],
])("%s exits with %i", async ([args, code, says], { expect }) => {
  const result = await kubemend(args);
  expect(result.stdout + result.stderr).toMatch(says);
  expect(result.stderr).not.toMatch(/\n\s+at /);
  expect(result.code).toBe(code);
});

test.each([
  ["https", "DEPTH_ZERO_SELF_SIGNED_CERT", "NODE_EXTRA_CA_CERTS"],
  ["https", "UNABLE_TO_VERIFY_LEAF_SIGNATURE", "NODE_EXTRA_CA_CERTS"],
  ["https", "ERR_TLS_CERT_ALTNAME_INVALID", "a name from its certificate"],
  ["http", "UND_ERR_SOCKET", "use https://"],
  ["http", "ECONNREFUSED", "kubemend serve"],
])("over %s, %s points to %s", (scheme, code, hint) => {
  const error = new TypeError("fetch failed", { cause: Object.assign(new Error("why"), { code }) });
  expect(unreachable(new URL(`${scheme}://127.0.0.1`), error).message).toContain(hint);
});

test("serves with no set-up, is found by the CLI with no token, and drains on SIGTERM", async () => {
  writeFileSync(join(folder, "any-port.yaml"), "listen: 127.0.0.1:0");
  const server = spawn(process.execPath, [EXECUTABLE, "serve", "--config", "any-port.yaml"], place());
  onTestFinished(() => server.kill("SIGKILL"));
  const log = [];
  createInterface(server.stdout).on("line", (line) => log.push(JSON.parse(line)));
  await expect.poll(() => log.some(({ url }) => url)).toBe(true);
  const env = { KUBEMEND_URL: log.find(({ url }) => url).url };

  expect(await kubemend("status", env)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/default +approve/),
  });
  server.kill("SIGTERM");
  expect(await once(server, "exit")).toEqual([0, null]);
  expect(await kubemend("status", env)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("Cannot reach kubemend"),
  });
});

describe("against a server", () => {
  let server;
  const cli = (args, token = "operator-token") =>
    kubemend(args, { KUBEMEND_URL: server.url, KUBEMEND_TOKEN: token });
  beforeAll(async () => {
    server = await startServer();
  });
  afterAll(() => server.stop());

  test("a fault goes from run through approve and undo to export and replay", async () => {
    const [cluster] = server.clusters;
    cluster.setVxlanEnabled(false);
    const found = await cli("run calico-vxlan --node n2 --json");
    const { id, status, plan } = JSON.parse(found.stdout);
    expect([found.code, status]).toEqual([1, "awaiting-approval"]);

    expect(await cli(`approve ${id} --plan 0123`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not the current plan"),
    });
    expect(cluster.kube.writes).toEqual([]);
    const approved = await cli(`approve ${id} --plan ${plan.hash.slice(0, 12)} --wait`);
    expect(approved).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/\+ spec.vxlanEnabled: true[\s\S]*repaired: /),
    });
    expect(cluster.network.podTrafficFlows()).toBe(true);

    expect(await cli(`undo ${id}`)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/- spec.vxlanEnabled: true\n +\+ spec.vxlanEnabled: false/),
    });
    await server.until(id, "undone");

    const exported = await cli(`incidents export ${id}`);
    expect(JSON.parse(exported.stdout).incident.id).toBe(id);
    expect(readFileSync(join(folder, `${id}.md`), "utf8")).toContain("vxlanEnabled");
    const replayed = await kubemend(`replay ${id}.json --json`);
    expect([replayed.code, JSON.parse(replayed.stdout).plan.hash]).toEqual([1, plan.hash]);
  });

  test("outside text is plain and bounded", async () => {
    await server.send([firing({ alertname: HOSTILE, node: "n1" }, { annotations: { summary: HOSTILE } })]);
    const [{ incidentId }] = await server.placed();
    for (const { code, stdout } of await Promise.all([cli("signals"), cli(`incidents show ${incidentId}`)])) {
      expect(code).toBe(0);
      expect(stdout).toContain("<img src=x onerror=alert(1)><!channel> **bold**");
      expect(stdout).not.toMatch(/A{501}|[^\P{Cc}\n]|\u202e/u);
    }
  });

  test("a wrong token or scheme names the setting to correct", async () => {
    expect(await cli("status", "wrong")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Set KUBEMEND_TOKEN"),
    });
    expect(await cli(`status --url ${server.url.replace("http", "https")}`)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("(it does not speak TLS). Use http://"),
    });
  });

  test("pauses only with an operator's token", async () => {
    expect(await cli("pause", "viewer-token")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("needs the role operator"),
    });
    expect((await cli("pause --cluster prod --for 2h --reason upgrade")).stdout).toContain(
      " UTC (upgrade). The pause ends in 2h",
    );
    expect((await cli("resume")).code).toBe(0);
    expect((await server.get("status")).pauses).toEqual([]);
  });
});
