import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { RETENTION } from "../../../functions/worker/engine/retention.ts";
import { DAY } from "../../../shared/domain/time.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { run, until } from "../../lab/harness/process.ts";
import { startKubemend, TOKEN } from "../../services/servers/kubemend.ts";
import { fill } from "../fill.ts";
import { sendAlerts } from "../load.ts";
import { compare, median, quick } from "../measure.ts";
import { startPaperCluster } from "../paper-cluster.ts";

const SIGNALS = quick ? 100_000 : 1_000_000;
/** Longer than placing gives way to intake. */
const SECONDS = 7;
const READS = ["incidents?limit=1000", "signals?limit=1000", "audit/verify"];

/** Asks again as soon as it has an answer, until stopped. */
async function keepReading(url, signal) {
  while (!signal.aborted) {
    const response = await fetch(url, { headers: { authorization: `Bearer ${TOKEN}` } });
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    await response.arrayBuffer();
  }
}

/** Signals are numbered as they were filled in, and pruned oldest first. The server's metric moves only every 5 s. */
const prunedIn = async (store) => Number((await store.findSignals({ oldestFirst: true }, 1))[0].episodeKey);

export async function measure(using) {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-bench-"));
  await using({ stop: () => rmSync(folder, { recursive: true }) });
  const file = join(folder, "kubemend.db");
  await fill(file, 0, SIGNALS, 100 * DAY);
  await run(["sync", file]);
  const { clusters } = await using(startPaperCluster(100));
  const store = await openStore(`sqlite:${file}`);
  await using({ stop: () => store.close() });

  /** Each run has a server of its own, since nothing else stops a prune that has begun. */
  async function withServer(retention, work) {
    await store.jobs.wake(RETENTION);
    const server = await startKubemend({ clusters, worker: {}, store: { url: `sqlite:${file}`, retention } });
    const send = (seconds) => sendAlerts(`${server.url}/webhooks/alertmanager`, seconds);
    const placed = () => until("placing", async () => (await store.waitingSignals("prod", 1)).length === 0);
    try {
      await send(1);
      await placed();
      const p99 = await work(server, async () => (await send(SECONDS)).p99);
      await placed();
      return p99;
    } finally {
      await server.process.stop("SIGTERM");
      await server.stop();
    }
  }

  const pruned = [];
  async function busy(server, p99) {
    const [before, done] = [await prunedIn(store), new AbortController()];
    const reading = READS.map((path) => keepReading(`${server.url}/api/v1/${path}`, done.signal));
    const [figure] = await Promise.all([p99().finally(() => done.abort()), ...reading]);
    pruned.push((await prunedIn(store)) - before);
    return figure;
  }

  const figures = await compare(
    () => withServer({ maxSize: "100GiB" }, busy),
    () => withServer(false, (_, p99) => p99()),
  );
  const isLeft = (await store.listSignals({ name: "KubeNodeNotReady" }, { limit: 1 })).total > 0;
  return [
    {
      work: `Intake's p99 while a store of ${SIGNALS.toLocaleString("en")} signals is listed, verified and pruned (${median(pruned).toLocaleString("en")} signals a run)`,
      against: "The same with none of the three",
      unit: "ms",
      atMost: 2,
      missed:
        !(isLeft && Math.min(...pruned) > 0) && `pruning did not go on throughout (${pruned.join(", ")})`,
      ...figures,
    },
  ];
}
