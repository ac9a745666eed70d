import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { probePods } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { installCalico } from "./stand-ins/calico/install.ts";

test("Ctrl-C during diagnose removes its probe pods", async () => {
  const lab = await startLab({ nodes: 2 });
  onTestFinished(lab.stop);
  await installCalico(lab);

  const executable = join(import.meta.dirname, "../../dist/kubemend.js");
  const diagnose = spawn(process.execPath, [executable, "diagnose", "--kubeconfig", lab.kubeconfig], {
    stdio: "ignore",
  });
  const exit = once(diagnose, "exit");
  await expect.poll(() => probePods(lab)).not.toEqual([]);
  diagnose.kill("SIGINT");

  expect(await exit).toEqual([130, null]);
  const pods = await lab.kube.list("/api/v1/pods");
  const staying = pods.filter(
    ({ metadata }) => metadata.name.includes("kubemend") && !metadata.deletionTimestamp,
  );
  expect(staying.map(({ metadata }) => metadata.name)).toEqual([]);
});
