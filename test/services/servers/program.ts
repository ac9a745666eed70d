import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export function accepts(port) {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => socket.destroy() && resolve(true));
    socket.on("error", () => resolve(false));
  });
}

/**
 * Starts a server, and resolves once `isReady(output)` holds. It ends with this process at the latest.
 * `user` applies only when this process is root.
 */
export async function startProgram(argv, isReady, { user, env, cwd, lastSignal = "KILL" } = {}) {
  const account =
    user && process.getuid() === 0 ? [`--reuid=${user}`, `--regid=${user}`, "--clear-groups"] : [];
  const child = spawn("setpriv", [...account, `--pdeathsig=${lastSignal}`, ...argv], {
    env: { ...process.env, ...env },
    cwd,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output = (output + text).slice(-200_000);
    });
  }
  const exited = once(child, "exit").then(([code]) => code);
  const deadline = Date.now() + 100_000;
  while (!(await isReady(output))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      child.kill(`SIG${lastSignal}`);
      throw new Error(`${argv[0]} did not start:\n${output.slice(-3000)}`);
    }
    await sleep(25);
  }
  return {
    pid: child.pid,
    exited,
    output: () => output,
    stop(signal = `SIG${lastSignal}`) {
      child.kill(signal);
      return exited;
    },
  };
}
