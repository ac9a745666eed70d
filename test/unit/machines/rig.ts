import { expect, onTestFinished } from "vitest";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { SimulatedMachines } from "../../../functions/demo/simulation/machines.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { assemble } from "../../../functions/hosts/assemble.ts";
import { Config } from "../../../shared/config/schema.ts";
import { silentLog } from "../../../shared/log.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { deafQueue } from "../../support/engine/bare-engine.ts";

export const operator = { name: "oncall", via: "test" };
const TOKENS = { sender: "sender-0123456789abcdef", elsewhere: "elsewhere-0123456789abcdef" };

/** The whole product over a simulated cluster `prod`. It runs only when told to, on a clock that the test moves. */
export async function rig({ provider = undefined, nodes = 3, ...settings } = {}) {
  const cluster = simulateCluster({ name: "prod", nodes, config: { clusterApi: provider !== undefined } });
  const machines = provider && new SimulatedMachines(cluster, provider);
  const tokens = [
    { name: "sender", role: "sender", token: TOKENS.sender },
    { name: "elsewhere", role: "sender", token: TOKENS.elsewhere, clusters: ["staging"] },
  ];
  const config = {
    ...Config.parse({ patrol: false, policy: { mode: "auto" }, tokens, ...settings }),
    clusters: [cluster.config],
  };
  let aheadMs = 0;
  const store = await openStore("sqlite::memory:", { clock: () => Date.now() + aheadMs });
  const errors = [];
  const log = { ...silentLog, error: (fields) => errors.push(fields) };
  const start = () => assemble(config, { fleet: fleetOf(cluster), store, log, queue: deafQueue() });
  let assembly = await start();
  let app;
  onTestFinished(async () => {
    await assembly.close();
    await store.close();
    expect(errors).toEqual([]);
  });

  async function settle() {
    for (let runs = 0; runs < 200; runs++) {
      const due = (await store.jobs.due(await store.now(), 100)).find(({ job }) => job.kind !== "poll");
      if (!due) return;
      await assembly.engine.run(due.job);
    }
    throw new Error("The engine never comes to rest");
  }

  const self = {
    cluster,
    machines,
    store,
    settle,
    get runtime() {
      return assembly.runtime;
    },
    /** A new process on the same store. */
    async restart() {
      await assembly.close();
      assembly = await start();
      app = undefined;
    },
    /** Polls every source, and runs all that follows. */
    async poll() {
      await assembly.runtime.engineApi.pollNow("");
      await assembly.engine.poll();
      await settle();
    },
    async pass(ms: number) {
      aheadMs += ms;
      await settle();
    },
    async post(path: string, body: unknown, headers = {}, token: keyof typeof TOKENS = "sender") {
      app ??= await assembly.app();
      const response = await app.request(path, {
        method: "POST",
        headers: { authorization: `Bearer ${TOKENS[token]}`, "content-type": "application/json", ...headers },
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      return { status: response.status, body: await response.json() };
    },
    /** As the Event Broker sends it. */
    push: (name: string, data: object, token?) =>
      self.post(
        "/webhooks/cloudevents",
        vsphereEvent(name, data),
        { "content-type": "application/cloudevents+json" },
        token,
      ),
    alert: (...names: string[]) =>
      self.post("/webhooks/alertmanager", {
        alerts: names.map((node) => ({
          status: "firing",
          labels: { alertname: "KubeNodeUnreachable", node },
          startsAt: new Date().toISOString(),
        })),
      }),
    setReady(name: string, status: string, agoMs = 0) {
      const lastTransitionTime = new Date(Date.now() + aheadMs - agoMs).toISOString();
      cluster.objects.edit("nodes", name, {
        status: { conditions: [{ type: "Ready", status, lastTransitionTime }] },
      });
    },
    /** Oldest first, without those that were merged. */
    incidents: async () => (await store.findIncidents({ merged: false })).reverse(),
    signals: async (filter = {}) => (await store.findSignals(filter, 1000)).reverse(),
    problems: async () =>
      (await assembly.runtime.engineApi.overview(operator)).sources.flatMap(({ problem }) => problem ?? []),
    async approve({ id, plan }) {
      await assembly.runtime.engineApi.approve(id, plan.hash, operator);
      await settle();
    },
  };
  return self;
}

let key = 0;

export function vsphereEvent(name: string, data: object) {
  return {
    specversion: "1.0",
    id: String(++key),
    source: "https://vcenter.example.com/sdk",
    type: `com.vmware.vsphere.${name}.v0`,
    data: { Key: key, CreatedTime: new Date(Date.now() + key).toISOString(), ...data },
  };
}

export const aboutVm = (Name: string, Value = "vm-900") => ({
  Vm: { Name, Vm: { Type: "VirtualMachine", Value } },
});
export const aboutHost = (Name: string) => ({
  Host: { Name, Host: { Type: "HostSystem", Value: "host-1" } },
});

/** Stops a vendor's stand-in with the test. */
export async function started<T extends { stop(): Promise<unknown> }>(standIn: Promise<T>): Promise<T> {
  const server = await standIn;
  onTestFinished(() => server.stop().then(() => {}));
  return server;
}
