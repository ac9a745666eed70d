import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { attempt, daemon, quote, type RunOptions, run, sh } from "./process.ts";
import { sandbox } from "./sandbox.ts";

export interface Nic {
  /** With its prefix length. */
  cidr: string;
  /** A bridge of `addBridge`. */
  bridge: string;
  name?: string;
  mac?: string;
  gateway?: string;
}

export type Host = Awaited<ReturnType<typeof startHost>>;

let serial = 0;

/** A network segment. With `cidr`, the test process itself has that address on it. */
export async function addBridge(name: string, cidr?: string) {
  await sh(`ip link add name ${name} type bridge; ip link set dev ${name} up`);
  // A bridge takes the lowest MAC of its ports unless it has one of its own.
  const mac = `02:00:00:00:00:${(++serial % 256).toString(16).padStart(2, "0")}`;
  await sh(`ip link set dev ${name} address ${mac}`);
  if (cidr) await sh(`ip addr add ${cidr} dev ${name}`);
  return name;
}

/** A machine: its own network, processes, host name and file system. */
export async function startHost(name: string, nic: Nic) {
  const id = `${name}.${++serial}`;
  const logs = join(sandbox.logs, id);
  mkdirSync(logs);
  mkdirSync(sandbox.dir, { recursive: true });
  const boot = daemon(`${id}/boot`, [
    ..."unshare --net --mount --uts --ipc --pid --fork --kill-child bash".split(" "),
    ...[join(import.meta.dirname, "boot-host.sh"), name, `/run/hosts/${id}`, logs, sandbox.dir],
  ]);
  await boot.ready(() => boot.log().includes("booted"));
  const pid = execFileSync("pgrep", ["-P", String(boot.pid)], { encoding: "utf8" }).trim();
  const inside = (argv: string[]) => ["nsenter", "-t", pid, "-n", "-m", "-u", "-i", "-p", "--", ...argv];

  let poweredOn = true;

  async function addNic({ cidr, bridge, name: device = "eth0", mac, gateway }: Nic) {
    const port = `port${++serial}`;
    await sh(`
      ip link add ${port} type veth peer name ${device} ${mac ? `address ${mac}` : ""} netns ${pid}
      ip link set ${port} master ${bridge} up`);
    await shell(`
      ip addr add ${cidr} brd + dev ${device}
      ip link set ${device} up
      ${gateway ? `ip route add default via ${gateway}` : ""}`);
    return port;
  }
  const shell = (script: string, options?: RunOptions) => run(inside(["sh", "-ec", script]), options);
  const write = (path: string, text: string, mode = "644") =>
    shell(`mkdir -p ${quote(dirname(path))}; cat >${quote(path)}; chmod ${mode} ${quote(path)}`, {
      input: text,
    });
  const systemctl = (...args: string[]) => run(inside(["systemctl", ...args]));

  return {
    name,
    address: nic.cidr.split("/")[0],
    nic: nic.name ?? "eth0",
    /** The bridge's end of the NIC, in the test's own network namespace. */
    port: await addNic(nic),
    /** Turns a command into one that runs on this host. */
    inside,
    run: (argv: string[], options?: RunOptions) => run(inside(argv), options),
    attempt: (argv: string[], options?: RunOptions) => attempt(inside(argv), options),
    sh: shell,
    write,
    /** Gives the bridge's end of the new NIC. */
    addNic,
    systemctl,
    /** Defines a service for the stand-in systemctl, and starts it. */
    async startUnit(unit: string, argv: string[]) {
      await write(`/run/units/${unit}.command`, `exec ${argv.map(quote).join(" ")}\n`);
      await systemctl("restart", unit);
    },
    /** Ends every process, and takes the NICs away. */
    async powerOff() {
      // unshare exits only once the namespace is empty.
      if (poweredOn) await attempt(["kill", "-KILL", pid]);
      poweredOn = false;
      await boot.exited;
    },
  };
}
