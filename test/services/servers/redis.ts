import { Redis } from "ioredis";
import { freePort, startProgram } from "./program.ts";

/** Debian's Redis on loopback. It saves nothing, so a restart also empties it. */
export async function startRedis() {
  const port = await freePort();
  const argv = ["redis-server", "--bind", "127.0.0.1", "--port", String(port), "--save", "", "--dir", "/"];
  const start = () => startProgram(argv, (output) => output.includes("Ready to accept connections"));
  let server = await start();
  const url = `redis://127.0.0.1:${port}`;

  return {
    url,
    async flush() {
      const client = new Redis(url);
      await client.flushall().finally(() => client.disconnect());
    },
    crash: () => server.stop(),
    async resume() {
      server = await start();
    },
    stop: () => server.stop(),
  };
}
