import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Lab } from "./lab.ts";
import { attempt, daemon, type RunOptions, until } from "./process.ts";

export const executable = [process.execPath, join(import.meta.dirname, "../../../dist/kubemend.js")];
const openStatuses = ["diagnosing", "awaiting-approval", "deferred", "repairing", "verifying"];

let serial = 0;

const environment = (lab: Lab) => ({ KUBECONFIG: lab.kubeconfig, HOME: lab.dir, NO_COLOR: "1" });

/** Runs the built CLI with the lab's kubeconfig as the current one. */
export async function kubemend(lab: Lab, args: string[], options: RunOptions = {}) {
  const exit = await attempt([...executable, ...args], {
    ...options,
    env: { ...environment(lab), ...options.env },
  });
  function json() {
    if (!exit.stdout) throw new Error(`kubemend ${args[0]} exited with ${exit.code}: ${exit.stderr}`);
    return JSON.parse(exit.stdout);
  }
  return { ...exit, json };
}

/**
 * Writes a config with a new port and store, a token for each role, no patrol, and the lab as the cluster
 * `lab`. `cluster` adds keys to that cluster, and every other key replaces the default.
 */
export function writeConfig(lab: Lab, { cluster = {}, ...overrides } = {}) {
  const id = ++serial;
  const tokens = { sender: randomUUID(), viewer: randomUUID(), operator: randomUUID() };
  const config = {
    listen: `127.0.0.1:${9750 + id}`,
    store: { url: `sqlite:${join(lab.dir, `kubemend-${id}.db`)}` },
    patrol: false,
    clusters: [{ name: "lab", kubeconfig: lab.kubeconfig, ...cluster }],
    tokens: Object.entries(tokens).map(([role, token]) => ({ name: role, role, token })),
    ...overrides,
  };
  return { id, config, tokens, configFile: lab.file(`kubemend-${id}.yaml`, stringify(config)) };
}

/** An Alertmanager webhook body, with one firing alert for each set of labels. */
export function alertGroup(...labelSets: Record<string, string>[]) {
  const startsAt = new Date().toISOString();
  const alerts = labelSets.map((labels) => ({ status: "firing", labels, annotations: {}, startsAt }));
  return { version: "4", status: "firing", receiver: "kubemend", alerts };
}

function outline({ status, target, summary, findings }) {
  const raised = findings
    .filter(({ verdict }) => verdict !== "healthy" && verdict !== "not-applicable")
    .map((f) => `  ${f.playbook} ${f.verdict}${f.explainedBy ? ` (by ${f.explainedBy})` : ""}: ${f.summary}`);
  return [`${status}, about ${target.name}: ${summary}`, ...raised].join("\n");
}

/** A client of kubemend's HTTP API. */
export function apiClient(url: string, tokens: Record<"sender" | "operator", string>) {
  async function request(method: string, path: string, body?: object, token = tokens.operator) {
    const response = await fetch(url + path, {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, body: isJson ? JSON.parse(text) : text };
  }
  async function ok(...args: Parameters<typeof request>) {
    const { status, body } = await request(...args);
    if (status >= 300) throw new Error(`${args[0]} ${args[1]}: ${status} ${JSON.stringify(body)}`);
    return body;
  }
  const incident = (id: string) => ok("GET", `/api/v1/incidents/${id}`);
  const incidents = async () => (await ok("GET", "/api/v1/incidents")).items;

  /** The incident `id`, or else any unmerged one, once it has the status. Fails early if it closes otherwise. */
  async function waitFor(status: string, id?: string) {
    let seen = [];
    const found = await until(`an incident to be ${status}`, async () => {
      seen = id ? [await incident(id)] : (await incidents()).filter((item) => !item.mergedInto);
      const hopeless = id && !openStatuses.includes(seen[0].status) && status !== "undone";
      return seen.find((item) => item.status === status) ?? (hopeless && seen[0]);
    }).catch(() => undefined);
    if (found?.status !== status)
      throw new Error(`No incident became ${status}:\n${seen.map(outline).join("\n")}`);
    return incident(found.id);
  }

  return {
    request,
    incident,
    incidents,
    waitFor,
    journal: async (id: string) => (await ok("GET", `/api/v1/incidents/${id}/journal`)).items,
    signals: async () => (await ok("GET", "/api/v1/signals")).items,
    alert: (...labelSets: Record<string, string>[]) =>
      ok("POST", "/webhooks/alertmanager", alertGroup(...labelSets), tokens.sender),
    open: (target: object, playbook?: string) => ok("POST", "/api/v1/incidents", { target, playbook }),
    approve: ({ id, plan }) => ok("POST", `/api/v1/incidents/${id}/approve`, { planHash: plan.hash }),
    undo: ({ id }) => ok("POST", `/api/v1/incidents/${id}/undo`, {}),
  };
}

/** Runs `kubemend serve` with the config of `writeConfig`. */
export async function serve(lab: Lab, overrides = {}, { args = [], env = {} } = {}) {
  const { id, config, tokens, configFile } = writeConfig(lab, overrides);
  const url = `http://${config.listen}`;
  const argv = [...executable, "serve", "--config", configFile, ...args];
  let server;
  async function start() {
    server = daemon(`kubemend-${id}`, argv, { ...environment(lab), ...env });
    await server.ready(async () => (await fetch(`${url}/readyz`)).ok);
  }
  await start();
  lab.signal.addEventListener("abort", () => server.stop());
  return {
    ...apiClient(url, tokens),
    url,
    config,
    configFile,
    tokens,
    /** Starts it again, on the same store. */
    start,
    /** Gives the exit code. */
    stop: (signal: NodeJS.Signals = "SIGTERM") => server.stop(signal),
    log: (): string => server.log(),
    /** Runs the CLI against this server, as an operator. */
    cli: (...words: string[]) =>
      kubemend(lab, words, { env: { KUBEMEND_URL: url, KUBEMEND_TOKEN: tokens.operator } }),
  };
}

/** The product's pods that are still there. Every probe pod has kubemend in its name. */
export async function probePods(lab: Lab): Promise<string[]> {
  const pods = await lab.kube.list("/api/v1/pods");
  return pods
    .filter(({ metadata }) => metadata.name.includes("kubemend") && !metadata.ownerReferences)
    .map(({ metadata }) => metadata.name);
}

/** What the API server has let the product change, probe pods and Events aside, such as `patch felixconfigurations/default`. */
export function writes(lab: Lab): string[] {
  const isProbe = ({ resource, name }) => resource === "pods" && (name ?? "kubemend").includes("kubemend");
  return lab
    .requests()
    .filter(({ verb }) => /^(create|update|patch|delete)/.test(verb))
    .filter(({ requestURI, responseStatus }) => responseStatus.code < 300 && !requestURI.includes("dryRun"))
    .filter(({ objectRef }) => !isProbe(objectRef) && !/^events$|reviews$/.test(objectRef.resource))
    .map(({ verb, objectRef }) => `${verb} ${objectRef.resource}/${objectRef.name}`);
}
