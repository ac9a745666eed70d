import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { startKubemend } from "./servers/kubemend.ts";
import { startPostgres } from "./servers/postgres.ts";
import { startProgram } from "./servers/program.ts";
import { startRedis } from "./servers/redis.ts";

const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
afterAll(() => Promise.all([postgres.stop(), redis.stop()]));

const STORES = {
  SQLite: async () => ({}),
  PostgreSQL: async () => ({ store: { url: await postgres.newDatabase() } }),
};

async function start(settings) {
  const server = await startKubemend(settings);
  onTestFinished(() => server.stop());
  return server;
}

/** Sends distinct alerts over several connections until stopped, and notes which were acknowledged. */
function flood(server, { senders = 16, gentle = false, labels = () => ({}) } = {}) {
  const acknowledged = [];
  const statuses = new Set();
  let [sent, stopped] = [0, false];
  const loops = Array.from({ length: senders }, async () => {
    while (!stopped) {
      const serial = String(sent++);
      const status = await server.alert({ serial, ...labels() });
      statuses.add(status);
      if (status === 202) acknowledged.push(serial);
      if (status !== 202 || gentle) await sleep(20);
    }
  });
  async function stop() {
    stopped = true;
    await Promise.all(loops);
  }
  onTestFinished(stop);
  async function goesOn(by) {
    const before = acknowledged.length;
    await expect.poll(() => acknowledged.length, { interval: 5 }).toBeGreaterThan(before + by);
  }
  return { acknowledged, statuses, stop, goesOn };
}

/** Every acknowledged alert is stored and has an incident, every incident was diagnosed, and the journal holds. */
async function expectNothingLost(server, acknowledged) {
  const signals = await server.all("signals");
  const stored = new Set(signals.map(({ labels }) => labels.serial));
  expect(acknowledged.filter((serial) => !stored.has(serial))).toEqual([]);
  expect((await server.get("signals?limit=1")).total).toBe(signals.length);

  const poll = (list, isBehind) =>
    expect.poll(async () => (await server.all(list)).filter(isBehind).length, { interval: 300 });
  await poll("signals", ({ incidentId }) => incidentId === null).toBe(0);
  await poll("incidents", ({ findings, mergedInto }) => findings.length === 0 && !mergedInto).toBe(0);
  expect(await server.get("audit/verify")).toMatchObject({ ok: true });
}

function trace(processes, flags) {
  const pids = processes.flatMap(({ pid }) => ["-p", String(pid)]);
  return startProgram(
    ["strace", "-f", ...flags, ...pids],
    (output) => output.split("attached").length > processes.length,
  );
}

test.for(Object.keys(STORES))("kill -9 under load loses no acknowledged signal on %s", async (name) => {
  const server = await start(await STORES[name]());
  const load = flood(server);
  for (const alerts of [150, 400, 250]) {
    await load.goesOn(alerts);
    await server.process.stop("SIGKILL");
    await server.restart();
  }
  await load.stop();
  expect(load.statuses).toEqual(new Set([202, 0]));
  await expectNothingLost(server, load.acknowledged);
});

test.for(Object.keys(STORES))(
  "on %s, the log is written and synced before the 202",
  async (name, { skip }) => {
    skip(process.getuid() !== 0, "attaching strace needs root");
    const settings = await STORES[name]();
    const server = await start(settings);
    // An alert that is only stored, so that no worker's commit can pass for the intake's.
    const alert = (alertname) => server.alert({ alertname, kubemend: "ignore" });
    await alert("OpensTheConnections");

    const backends =
      "select pid from pg_stat_activity where pid <> pg_backend_pid() and backend_type ~ 'client|walwriter'";
    const others = settings.store ? (await postgres.query(settings.store.url, backends)).rows : [];
    const file = `${server.configFile}.trace`;
    const calling = "trace=write,writev,pwrite64,fsync,fdatasync";
    const strace = await trace([server.process, ...others], ["-y", "-s", "70000", "-e", calling, "-o", file]);
    expect(await alert("TracedAlert")).toBe(202);
    await strace.stop("SIGINT");

    const calls = readFileSync(file, "utf8").split("\n");
    const after = (start, pattern) => calls.findIndex((call, index) => index > start && pattern.test(call));
    const written = after(-1, /pwrite64\(\d+<[^>]*(-wal|pg_wal\/\w+)>.*TracedAlert/);
    const synced = after(written, /(sync\(\d+<[^>]*(-wal|pg_wal\/\w+)>|sync resumed>)\) += 0/);
    const answered = after(-1, /HTTP\/1.1 202/);
    expect(written).toBeGreaterThanOrEqual(0);
    expect(synced).toBeGreaterThan(written);
    expect(answered).toBeGreaterThan(synced);
  },
);

test("once SQLite's log has failed to sync, no alert is acknowledged until a restart", async ({ skip }) => {
  skip(process.getuid() !== 0, "attaching strace needs root");
  const server = await start();
  expect(await server.alert({ serial: "1" })).toBe(202);
  const failing = [
    "-o",
    "/dev/null",
    "-e",
    "trace=fsync,fdatasync",
    "-e",
    "inject=fsync,fdatasync:error=EIO",
  ];
  const strace = await trace([server.process], failing);
  expect(await server.alert({ serial: "2" })).toBe(503);
  await strace.stop("SIGINT");
  expect(await server.alert({ serial: "2" })).toBe(503);
  await server.process.stop("SIGTERM");
  await server.restart();
  expect(await server.alert({ serial: "2" })).toBe(202);
});

test("flushing Redis, and restarting it and PostgreSQL, mid-run loses nothing", async () => {
  const clusterNames = ["start", "flushed", "no-redis", "redis-back", "no-store", "store-back"];
  const server = await start({ ...(await STORES.PostgreSQL()), queue: { url: redis.url }, clusterNames });
  // Each spell has a cluster of its own, so each opens an incident that depends on what is broken then.
  let cluster = "start";
  const load = flood(server, { senders: 4, gentle: true, labels: () => ({ cluster }) });
  await load.goesOn(10);

  cluster = "flushed";
  for (let flushes = 0; flushes < 5; flushes++) await Promise.all([redis.flush(), load.goesOn(4)]);
  await redis.crash();
  cluster = "no-redis";
  await load.goesOn(20);
  await redis.resume();
  cluster = "redis-back";
  await load.goesOn(10);
  expect(load.statuses).toEqual(new Set([202]));

  cluster = "no-store";
  await load.goesOn(4);
  await postgres.crash();
  expect(await server.alert({ cluster, serial: "refused" })).toBe(503);
  expect((await fetch(`${server.url}/readyz`)).status).toBe(503);
  expect((await fetch(`${server.url}/healthz`)).status).toBe(200);
  await postgres.resume();
  cluster = "store-back";
  await load.goesOn(10);

  await load.stop();
  expect(load.statuses).toEqual(new Set([202, 503]));
  await expectNothingLost(server, load.acknowledged);
  const incidents = await server.all("incidents");
  expect(new Set(incidents.map(({ target }) => target.cluster))).toEqual(new Set(clusterNames));
  expect(await server.process.stop("SIGTERM")).toBe(0);
});

test("on a full disk intake answers 503, and recovers once there is room", async ({ skip }) => {
  skip(process.getuid() !== 0, "mounting a small file system needs root");
  const onSmallDisk = 'mkdir "$0" && mount -t tmpfs -o size=48m tmpfs "$0" && exec "$@"';
  const server = await start({ wrap: (folder) => ["unshare", "--mount", "sh", "-c", onSmallDisk, folder] });
  const load = flood(server, { senders: 4, gentle: true });
  await load.goesOn(10);

  // The file system exists only in the server's own mount namespace.
  const ballast = join(`/proc/${server.process.pid}/root`, server.dataFolder, "ballast");
  expect(() => writeFileSync(ballast, Buffer.alloc(48 * 2 ** 20))).toThrow("ENOSPC");
  await expect.poll(() => load.statuses).toContain(503);
  await expect.poll(() => server.process.output()).toContain("disk is full");
  expect((await server.get("signals?limit=1")).total).toBeGreaterThan(10);

  rmSync(ballast);
  await load.goesOn(20);
  await load.stop();
  expect(load.statuses).toEqual(new Set([202, 503]));
  await expectNothingLost(server, load.acknowledged);
});
