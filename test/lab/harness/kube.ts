import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, request } from "undici";
import { until } from "./process.ts";

export type Kube = ReturnType<typeof kubeClient>;

/** The tests' own way to the API server. It shares no code with the product's client. */
export function kubeClient(url: string, ca: string, token: string) {
  const dispatcher = new Agent({ connect: { ca }, bodyTimeout: 0 });
  const send = (method, path: string, body?: object, type = "application/json", signal?: AbortSignal) =>
    request(url + path, {
      method,
      dispatcher,
      signal,
      headers: { authorization: `Bearer ${token}`, "content-type": type, "user-agent": "lab" },
      body: body && JSON.stringify(body),
    });

  async function call(method: string, path: string, body?: object, type?: string) {
    const response = await send(method, path, body, type, AbortSignal.timeout(60_000));
    const text = await response.body.text();
    // The first list of a new kind gets this while its cache fills.
    if (response.statusCode === 429 && method === "GET") return sleep(500).then(() => call(method, path));
    if (response.statusCode === 404 && (method === "GET" || method === "DELETE")) return undefined;
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${response.statusCode} ${text}`);
    return response.headers["content-type"]?.includes("json") ? JSON.parse(text) : text;
  }

  const resources = new Map();
  async function collectionOf({ apiVersion, kind, metadata }) {
    const base = apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const key = `${apiVersion} ${kind}`;
    const discover = async () =>
      (await call("GET", base)).resources.find((found) => found.kind === kind && !found.name.includes("/"));
    if (!resources.has(key)) resources.set(key, await until(`${key} to be served`, discover, 60_000));
    const { name, namespaced } = resources.get(key);
    return namespaced ? `${base}/namespaces/${metadata.namespace ?? "default"}/${name}` : `${base}/${name}`;
  }

  /** Calls `onChange` with all the objects, at first and after each change, until `signal` aborts. */
  async function watch(path: string, onChange: (items) => void, signal: AbortSignal) {
    while (!signal.aborted) {
      try {
        const list = await call("GET", path);
        const items = new Map(list.items.map((item) => [item.metadata.uid, item]));
        onChange([...items.values()]);
        const query = `${path.includes("?") ? "&" : "?"}watch=1&resourceVersion=${list.metadata.resourceVersion}`;
        const { body } = await send("GET", path + query, undefined, undefined, signal);
        for await (const line of createInterface({ input: body })) {
          const { type, object } = JSON.parse(line);
          if (!object?.metadata.uid) break;
          if (type === "DELETED") items.delete(object.metadata.uid);
          else items.set(object.metadata.uid, object);
          onChange([...items.values()]);
        }
      } catch {
        // The API server is restarting, or the kind is not served yet.
        await sleep(500);
      }
    }
  }

  return {
    /** Undefined for a 404. */
    get: (path: string) => call("GET", path),
    list: async (path: string) => (await call("GET", path))?.items ?? [],
    post: (path: string, body: object) => call("POST", path, body),
    create: async (object) => call("POST", await collectionOf(object), object),
    /** Creates or updates, by server-side apply. */
    async apply(object) {
      const path = `${await collectionOf(object)}/${object.metadata.name}?fieldManager=lab&force=true`;
      return call("PATCH", path, object, "application/apply-patch+yaml");
    },
    patch: (path: string, patch: object, type: "merge" | "strategic-merge" | "json" = "merge") =>
      call("PATCH", path, patch, `application/${type}-patch+json`),
    delete: (path: string) => call("DELETE", path),
    watch,
  };
}

export const condition = (object, type: string) =>
  object?.status?.conditions?.find((found) => found.type === type);

export const isReady = (object) => condition(object, "Ready")?.status === "True";

export function kubeconfigText(server: string, ca: string, user: object) {
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "lab",
    clusters: [{ name: "lab", cluster: { server, "certificate-authority-data": btoa(ca) } }],
    users: [{ name: "lab", user }],
    contexts: [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
  });
}
