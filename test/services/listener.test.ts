import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent, fetch as fetchWith } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { startServer } from "../support/front-door.ts";
import { startKubemend, TOKEN } from "./servers/kubemend.ts";

const MIB = 2 ** 20;

function certificateFiles() {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-tls-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [certFile, keyFile] = [join(folder, "tls.crt"), join(folder, "tls.key")];
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kubemend -addext subjectAltName=IP:127.0.0.1";
  function issue() {
    execFileSync("openssl", [...request.split(" "), "-out", certFile, "-keyout", keyFile], {
      stdio: "ignore",
    });
    return readFileSync(certFile);
  }
  return { certFile, keyFile, issue };
}

const isTrustedBy = (ca, { url }) =>
  fetchWith(`${url}/readyz`, { dispatcher: new Agent({ connect: { ca } }) }).then(
    ({ ok }) => ok,
    () => false,
  );

test("serves TLS, and names a key that does not fit", async () => {
  const { certFile, keyFile, issue } = certificateFiles();
  const ca = issue();
  const server = await startServer({ tls: { certFile, keyFile }, roles: ["api"] });
  onTestFinished(server.stop);
  expect(server.url).toMatch(/^https:/);
  expect(await isTrustedBy(ca, server)).toBe(true);

  await expect(startServer({ tls: { certFile, keyFile: certFile } })).rejects.toThrow(
    "not a PEM certificate and its key",
  );
  await expect(startServer({ listen: new URL(server.url).host })).rejects.toThrow("already in use");
});

test("serves a renewed certificate without a restart", async () => {
  const { issue, ...tls } = certificateFiles();
  const first = issue();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const server = await startServer({ tls, roles: ["api"] });
  onTestFinished(server.stop);

  const second = issue();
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
