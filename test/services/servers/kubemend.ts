import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, startProgram } from "./program.ts";

export const KUBEMEND = [process.execPath, join(import.meta.dirname, "../../../dist/kubemend.js")];
export const TOKEN = "operator-token-for-tests";

/** A kubeconfig whose API server is a closed port on loopback. */
export async function deadKubeconfig() {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "dead",
    clusters: [{ name: "dead", cluster: { server: `https://127.0.0.1:${await freePort()}` } }],
    users: [{ name: "dead", user: { token: "none" } }],
    contexts: [{ name: "dead", context: { cluster: "dead", user: "dead" } }],
  });
}

export function clientOf(url) {
  const headers = { authorization: `Bearer ${TOKEN}` };
  const get = async (path) => (await fetch(`${url}/api/v1/${path}`, { headers })).json();
  return {
    get,
    /** Sends one firing alert, and gives the status, or 0 if there was no answer. */
    async alert(labels) {
      const alerts = [
        { status: "firing", labels: { alertname: "KubeNodeUnreachable", node: "n1", ...labels } },
      ];
      const request = { method: "POST", headers, body: JSON.stringify({ alerts }) };
      const response = await fetch(`${url}/webhooks/alertmanager`, request).catch(() => undefined);
      await response?.arrayBuffer().catch(() => {});
      return response?.status ?? 0;
    },
    async all(list) {
      const items = [];
      for (let cursor = ""; cursor !== null; ) {
        const page = await get(`${list}?limit=1000&cursor=${cursor}`);
        items.push(...page.items);
        cursor = page.next;
      }
      return items;
    },
  };
}

/**
 * Runs the built `kubemend serve`. Unless `settings` say otherwise, its store is a new SQLite file and no
 * cluster answers. `wrap` may put a command around it.
 */
export async function startKubemend({
  clusterNames = ["prod"],
  wrap = () => [],
  env = {},
  ...settings
} = {}) {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-server-"));
  const [configFile, kubeconfig] = ["config.json", "kubeconfig"].map((name) => join(folder, name));
  const dataFolder = join(folder, "data");
  const config = {
    listen: `127.0.0.1:${await freePort()}`,
    store: { url: `sqlite:${join(dataFolder, "kubemend.db")}` },
    patrol: false,
    worker: { lease: "2s" },
    clusters: clusterNames.map((name) => ({ name, kubeconfig })),
    tokens: [{ name: "tests", role: "operator", token: TOKEN }],
    ...settings,
  };
  writeFileSync(kubeconfig, await deadKubeconfig());
  writeFileSync(configFile, JSON.stringify(config));

  const url = `http://${config.listen}`;
  const argv = [...wrap(dataFolder), ...KUBEMEND, "serve", "--config", configFile];
  const launch = () =>
    startProgram(argv, (output) => output.includes("is serving"), { env: { HOME: folder, ...env } });
  const server = {
    ...clientOf(url),
    url,
    configFile,
    dataFolder,
    process: await launch(),
    async restart() {
      server.process = await launch();
    },
    async stop() {
      await server.process.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return server;
}
