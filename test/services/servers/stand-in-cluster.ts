import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { serveSimulated } from "../../stand-ins/kube-api.ts";

/** A simulated cluster that another process can reach, until the test ends. `entry` goes under `clusters`. */
export async function standInCluster(options) {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-cluster-"));
  const cluster = simulateCluster(options);
  const api = await serveSimulated(cluster);
  const kubeconfig = join(folder, "kubeconfig");
  writeFileSync(kubeconfig, api.kubeconfig);
  onTestFinished(() => {
    api.close();
    rmSync(folder, { recursive: true });
  });
  return {
    cluster,
    api,
    entry: { name: cluster.name, kubeconfig, nodeAccess: { startTimeout: "2m" }, requestTimeout: "2m" },
  };
}
