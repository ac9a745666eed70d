import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent, fetch as fetchWith } from "undici";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { issueCertificate } from "../support/certificate.ts";
import { startServer } from "../support/front-door.ts";
import { startKubemend, TOKEN } from "./servers/kubemend.ts";

const MIB = 2 ** 20;

const folder = mkdtempSync(join(tmpdir(), "kubemend-tls-"));
afterAll(() => rmSync(folder, { recursive: true }));

const readiness = async (ca, { url }) =>
  (await fetchWith(`${url}/readyz`, { dispatcher: new Agent({ connect: { ca } }) })).json();
const isTrustedBy = (ca, server) =>
  readiness(ca, server).then(
    ({ status }) => status === "ok",
    () => false,
  );

test("serves TLS, and names a key that does not fit", async () => {
  const { certFile, keyFile } = issueCertificate(folder, "kubemend");
  const server = await startServer({ tls: { certFile, keyFile }, roles: ["api"] });
  onTestFinished(server.stop);
  expect(server.url).toMatch(/^https:/);
  expect(await readiness(readFileSync(certFile), server)).toEqual({ status: "ok" });

  await expect(startServer({ tls: { certFile, keyFile: certFile } })).rejects.toThrow(
    "not a PEM certificate and its key",
  );
  await expect(startServer({ listen: new URL(server.url).host })).rejects.toThrow("already in use");
});

test("serves a renewed certificate without a restart", async () => {
  const tls = issueCertificate(folder, "renewed");
  const first = readFileSync(tls.certFile);
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const server = await startServer({ tls, roles: ["api"] });
  onTestFinished(server.stop);

  const second = readFileSync(issueCertificate(folder, "renewed").certFile);
  expect(await isTrustedBy(second, server)).toBe(false);
  vi.advanceTimersByTime(60_000).useRealTimers();
  await expect.poll(() => isTrustedBy(second, server)).toBe(true);
  expect(await isTrustedBy(first, server)).toBe(false);
});

function group(sender) {
  const alerts = Array.from({ length: 20_000 }, (_, index) => ({
    status: "firing",
    labels: { alertname: "QueueLong", job: "shop", pod: `shop-${sender}-${index}` },
    annotations: { description: "The queue is long. ".repeat(21) },
  }));
  return Buffer.from(JSON.stringify({ alerts }).padEnd(10 * MIB));
}

test("twenty 10 MiB bodies at once stay under 400 MB, each stored whole or shed with 503", async () => {
  const server = await startKubemend();
  onTestFinished(server.stop);
  const headers = { authorization: `Bearer ${TOKEN}` };
  const bodies = Array.from({ length: 20 }, (_, sender) => group(sender));
  const sending = bodies.map(
    async (body) =>
      (await fetch(`${server.url}/webhooks/alertmanager`, { method: "POST", headers, body })).status,
  );
  await Promise.race(sending);
  expect((await fetch(`${server.url}/healthz`)).status).toBe(200);

  const statuses = await Promise.all(sending);
  expect(new Set(statuses)).toEqual(new Set([202, 503]));
  expect((await server.get("signals")).total).toBe(
    statuses.filter((status) => status === 202).length * 20_000,
  );
  const peakKiB = Number(
    /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.process.pid}/status`, "utf8"))[1],
  );
  expect(peakKiB * 1024).toBeLessThan(400e6);
});
