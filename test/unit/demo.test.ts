import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { demo } from "../../functions/demo/demo.ts";
import { calicoScenarios, vxlanStage } from "../../functions/demo/scenarios/calico.ts";

const cli = join(import.meta.dirname, "../../dist/kubemend.js");

test("the demo shows every core fault, and says that it is simulated", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [cli, "demo"]);
  const shown = [...stdout.matchAll(/^\d\/\d (\S+) \(simulated\)$/gm)].map(([, playbook]) => playbook);
  expect(shown).toEqual(["calico-vxlan", "calico-ipip", "stale-arp", "calico-install", "cni-absent"]);
});

test("it fails when kubemend says repaired and the simulation disagrees", async () => {
  const printed = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => printed.mockRestore());
  const incurable = {
    ...calicoScenarios[0],
    setUp: () => ({ ...vxlanStage("incurable"), isBroken: () => true }),
  };
  expect(await demo({ listen: "127.0.0.1:0" }, [incurable])).toBe(1);
  expect(printed.mock.calls.join("")).toContain("still broken");
});

test("with --serve, a visitor can approve a repair", async () => {
  const child = spawn(process.execPath, [cli, "demo", "--serve", "--listen", "127.0.0.1:0"]);
  onTestFinished(() => child.kill("SIGKILL"));
  let notes = "";
  child.stdout.resume();
  child.stderr.on("data", (text) => {
    notes += text;
  });
  await expect.poll(() => notes).toContain("Ctrl-C");
  const [, url, token] = /(http:\S+)\/, .* token (\S+)/.exec(notes);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const newest = async () => (await (await fetch(`${url}/api/v1/incidents`, { headers })).json()).items[0];

  await expect.poll(newest).toMatchObject({ status: "awaiting-approval" });
  const { sources } = await (await fetch(`${url}/api/v1/status`, { headers })).json();
  expect(sources).toContainEqual(expect.objectContaining({ name: "alertmanager" }));
  await expect(demo({ serve: true, listen: new URL(url).host })).rejects.toMatchObject({
    message: expect.stringContaining("already in use"),
    remedy: expect.stringContaining("--listen"),
  });

  const { id, plan } = await newest();
  await fetch(`${url}/api/v1/incidents/${id}/approve`, {
    method: "POST",
    headers,
    body: JSON.stringify({ planHash: plan.hash }),
  });
  await expect.poll(newest).toMatchObject({ id, status: "repaired" });
  child.kill("SIGINT");
  expect(await once(child, "exit")).toEqual([0, null]);
});
