import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startKubemend } from "../../services/servers/kubemend.ts";
import { accepts, freePort, startProgram } from "../../services/servers/program.ts";
import { flood, sendAlerts } from "../load.ts";
import { compare, quick, untilIdle } from "../measure.ts";
import { startPaperCluster } from "../paper-cluster.ts";

const SECONDS = quick ? 1 : 3;
/** Longer than placing gives way to intake, so its cost is in the figure. */
const LONG_SECONDS = quick ? 1 : 15;
const PLACED_WITHIN_MS = 10_000;

export async function measure(using) {
  const { clusters } = await using(startPaperCluster(100));
  const server = await using(startKubemend({ clusters, worker: {} }));
  const folder = dirname(server.configFile);
  const hooks = join(folder, "hooks.json");
  writeFileSync(hooks, JSON.stringify([{ id: "alert", "execute-command": "/bin/true" }]));

  const bareHono = join(import.meta.dirname, "../programs/bare-hono.mjs");
  const webhook = {
    against: "Debian's `webhook` running `/bin/true`",
    argv: (port) => ["webhook", "-hooks", hooks, "-ip", "127.0.0.1", "-port", port],
    path: "/hooks/alert",
  };
  const baselines = [
    {
      against: "Bare Hono with a SQLite group commit of the raw body",
      atLeast: 0.3,
      argv: (port) => [process.execPath, bareHono, port, join(folder, "bare.db")],
      path: "/",
    },
    { ...webhook, atLeast: 0.8 },
    { ...webhook, seconds: LONG_SECONDS },
  ];

  const results = [];
  await flood(server, SECONDS);
  for (const { argv, path, seconds = SECONDS, ...baseline } of baselines) {
    const port = await freePort();
    const { pid } = await using(startProgram(argv(String(port)), () => accepts(port)));
    const theirs = () => sendAlerts(`http://127.0.0.1:${port}${path}`, seconds).finally(() => untilIdle(pid));
    let slowestMs = 0;
    async function ours() {
      const { rate, placedInMs } = await flood(server, seconds);
      slowestMs = Math.max(slowestMs, placedInMs);
      return rate;
    }
    await theirs();
    const figures = await compare(ours, theirs);
    results.push({
      ...baseline,
      ...figures,
      work: `Durable intake of distinct alerts for ${seconds} s, 32 connections, all placed within ${(slowestMs / 1000).toFixed(1)} s afterwards`,
      unit: "a second",
      missed: slowestMs > PLACED_WITHIN_MS && "placing took over 10 s",
    });
  }
  return results;
}
