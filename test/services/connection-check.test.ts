// `config check --connect` on real PostgreSQL and Redis, and on STAND-INS for vCenter, NSX and Cloud Director.
// test/lab/node-access.test.ts has its checks of clusters.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkCertificate } from "../../functions/hosts/checks/certificate.ts";
import { checkStorage } from "../../functions/hosts/checks/storage.ts";
import { checkVmware } from "../../functions/hosts/checks/vmware.ts";
import { Config } from "../../shared/config/schema.ts";
import { openStore } from "../../shared/store/setup/open.ts";
import { cloudDirectorStandIn } from "../stand-ins/cloud-director.ts";
import { nsxStandIn } from "../stand-ins/nsx.ts";
import { vcenterStandIn } from "../stand-ins/vcenter.ts";
import { issueCertificate } from "../support/certificate.ts";
import { startPostgres } from "./servers/postgres.ts";
import { freePort } from "./servers/program.ts";
import { startRedis } from "./servers/redis.ts";

const folder = mkdtempSync(join(tmpdir(), "kubemend-checks-"));
afterAll(() => rmSync(folder, { recursive: true }));

async function run(checks, config) {
  const results = [];
  for await (const result of checks(Config.parse(config))) results.push(result);
  return results;
}
const passes = (text) => ({ ok: true, detail: expect.stringContaining(text) });
const fails = (text, remedy) => ({
  ok: false,
  detail: expect.stringContaining(text),
  remedy: expect.stringContaining(remedy),
});

describe("the store", () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());
  const checked = (url) => run(checkStorage, { store: { url } });

  test("in PostgreSQL is left as it was found", async () => {
    const url = await postgres.newDatabase();
    expect(await checked(url)).toMatchObject([passes("still empty")]);
    expect((await postgres.query(url, "select from pg_tables where schemaname = 'public'")).rowCount).toBe(0);
    await (await openStore(url)).close();
    expect(await checked(url)).toMatchObject([passes("holds a kubemend store")]);
    await postgres.query(url, "insert into migrations values (999, 0)");
    expect(await checked(url)).toMatchObject([fails("has format 999", "newer kubemend")]);
  });

  test("fails for a wrong database, and for a user who could not set it up", async () => {
    const url = await postgres.newDatabase();
    expect(await checked(`${url}x`)).toMatchObject([fails("does not exist", "store.url")]);
    await postgres.query(url, "create user guest");
    const asGuest = url.replace("kubemend@", "guest@");
    expect(await checked(asGuest)).toMatchObject([fails("may not create tables", "owner")]);
    await expect(openStore(asGuest)).rejects.toThrow("permission denied");
  });

  test("in SQLite needs a folder that can be written", async () => {
    const empty = mkdtempSync(join(folder, "store-"));
    const url = `sqlite:${empty}/new/kubemend.db`;
    expect(await checked(url)).toMatchObject([passes("can be created")]);
    expect(readdirSync(empty)).toEqual([]);
    // Not even root may write there.
    expect(await checked("sqlite:/proc/self/kubemend.db")).toMatchObject([
      fails("cannot write", "store.url"),
    ]);
  });
});

test("the queue's check tells a wrong password from a Redis that is down", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  execFileSync("redis-cli", ["-u", redis.url, "config", "set", "requirepass", "right"]);
  const urls = [
    redis.url.replace("//", "//:right@"),
    redis.url.replace("//", "//:mistaken@"),
    `redis://127.0.0.1:${await freePort()}`,
  ];
  const results = (await Promise.all(urls.map((url) => run(checkStorage, { queue: { url } })))).flat();
  expect(results).toMatchObject([
    passes("0 jobs waiting"),
    fails("WRONGPASS", "password in queue.url"),
    fails("ECONNREFUSED", "is up"),
  ]);
  expect(JSON.stringify(results)).not.toContain("mistaken");
});

test("vCenter, NSX and Cloud Director are each signed in to, and one's refusal hides no other", async () => {
  const servers = await Promise.all([vcenterStandIn(), nsxStandIn(), cloudDirectorStandIn()]);
  onTestFinished(() => Promise.all(servers.map((server) => server.stop())));
  const [vcenter, nsx, director] = servers.map(({ config }) => config);
  const results = await run(checkVmware, {
    vcenters: [vcenter],
    nsxManagers: [nsx],
    cloudDirectors: [director],
  });
  expect(results).toMatchObject([passes("signed in"), passes("0 alarms"), passes("signed in")]);
  expect(servers[0].sessions.size).toBe(0);

  const refused = await run(checkVmware, {
    vcenters: [{ ...vcenter, password: "mistaken" }],
    nsxManagers: [{ ...nsx, password: "mistaken" }],
    cloudDirectors: [{ ...director, apiToken: "mistaken" }],
  });
  expect(refused).toMatchObject([
    fails("InvalidLogin", "under vcenters"),
    fails("403", "under nsxManagers"),
    fails("refused the API token", "under cloudDirectors"),
  ]);
  expect(JSON.stringify(refused)).not.toContain("mistaken");
});

test("the listener's certificate must be readable, fit its key and not have expired", async () => {
  const [own, other] = ["own.test", "other.test"].map((name) =>
    issueCertificate(folder, name, `DNS:${name}`),
  );
  const checked = (change = {}) => run(checkCertificate, { tls: { ...own, ...change } });

  expect(await checked()).toMatchObject([passes("DNS:own.test")]);
  expect(await checked({ keyFile: other.keyFile })).toMatchObject([fails("mismatch", "tls.keyFile")]);
  expect(await checked({ keyFile: join(folder, "lost") })).toMatchObject([fails("lost", "can read")]);
  vi.setSystemTime(Date.now() + 2 * 86_400_000);
  onTestFinished(() => vi.useRealTimers());
  expect(await checked()).toMatchObject([fails("expired", "Renew")]);
});
