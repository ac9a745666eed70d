import { execFile } from "node:child_process";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { freePort, startProgram } from "./program.ts";

const run = promisify(execFile);
const DEBIAN_HOME = "/usr/lib/postgresql";

/** Debian's PostgreSQL on loopback, with fsync on. It runs as `postgres` when the tests run as root. */
export async function startPostgres() {
  const newest = Math.max(...(await readdir(DEBIAN_HOME)).map(Number));
  const program = (name) => join(DEBIAN_HOME, String(newest), "bin", name);
  const folder = await mkdtemp(join(tmpdir(), "kubemend-postgres-"));
  const asOwner = process.getuid() === 0 ? ["--reuid=postgres", "--regid=postgres", "--clear-groups"] : [];
  if (asOwner.length > 0) await run("chown", ["postgres:", folder]);
  const setUp = ["--no-sync", "--auth=trust", "--username=kubemend", "--encoding=UTF8", "--locale=C.UTF-8"];
  await run("setpriv", [...asOwner, program("initdb"), ...setUp, folder], { cwd: folder });

  const port = await freePort();
  const settings = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "shared_buffers=64MB",
    "jit=off",
  ];
  const argv = [program("postgres"), "-D", folder, "-p", String(port), ...settings.flatMap((s) => ["-c", s])];
  const start = () =>
    startProgram(argv, (output) => output.includes("ready to accept connections"), {
      user: "postgres",
      cwd: folder,
      lastSignal: "QUIT",
    });
  let server = await start();
  let databases = 0;
  const urlOf = (database) => `postgres://kubemend@127.0.0.1:${port}/${database}`;

  async function query(url, text) {
    const client = new pg.Client(url);
    await client.connect();
    return client.query(text).finally(() => client.end());
  }

  return {
    query,
    /** The URL of an empty database. */
    async newDatabase() {
      const name = `test${databases++}`;
      await query(urlOf("postgres"), `create database ${name}`);
      return urlOf(name);
    },
    /** Ends the server with no checkpoint, so that `resume` has to recover from the log. */
    crash: () => server.stop(),
    async resume() {
      server = await start();
    },
    async stop() {
      await server.stop();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
