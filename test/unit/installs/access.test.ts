import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { daemonSet } from "../../../functions/demo/simulation/daemon-sets.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { checkCluster } from "../../../functions/hosts/checks/cluster.ts";
import { hostClock } from "../../../shared/clients/commands/install.ts";
import { showUnit } from "../../../shared/clients/commands/systemd.ts";
import { connectCluster } from "../../../shared/clients/fleet/fleet.ts";
import { ClusterConfig } from "../../../shared/config/cluster.ts";
import { Config } from "../../../shared/config/schema.ts";
import { serveSimulated } from "../../stand-ins/kube-api.ts";
import { UNKNOWN } from "../../support/sick-nodes.ts";
import { onTalos } from "./scenes.ts";

test("a Talos node gets no host command and no SSH, and the remedy is talosctl", async () => {
  const simulated = simulateCluster({});
  onTalos.arrange(simulated);
  simulated.objects.edit("nodes", "n3", { status: { conditions: [{ type: "Ready", ...UNKNOWN }] } });
  const api = await serveSimulated(simulated);
  onTestFinished(api.close);
  // A key that does not exist: an attempt at SSH would fail on that, before it connects anywhere.
  const ssh = { user: "kubemend", keyFile: "/nonexistent/key", knownHostsFile: "/nonexistent/hosts" };
  const config = ClusterConfig.parse({ name: "talos", nodeAccess: { ssh } });
  const session = connectCluster(config, { kubeconfigText: async () => api.kubeconfig }).openSession({
    id: "s",
  });

  const remedy = expect.stringContaining("talosctl -n 198.18.0.1");
  await expect(session.shell({ node: "n2" }).run(showUnit("kubelet"))).rejects.toMatchObject({ remedy });
  await expect(session.shell({ node: "n3" }).run(hostClock)).rejects.toMatchObject({ remedy });
  expect(api.probePods).toEqual([]);
  await session.close();
});

/** A stand-in for an API server with Flannel's own manifest, which grants nothing in `closed`. */
async function flannelClosing(closed) {
  const set = daemonSet("kube-flannel-ds", {}, "kube-flannel");
  const pages = {
    "/apis": { groups: [{ name: "apps", versions: [{ groupVersion: "apps/v1" }] }] },
    "/version": { gitVersion: "v1.34.1" },
    "/apis/apps/v1/daemonsets": {
      metadata: {},
      items: [{ ...set, metadata: { ...set.metadata, uid: "1" } }],
    },
  };
  const server = createServer(async (request, response) => {
    const asked = request.method === "POST" && (await json(request)).spec.resourceAttributes;
    const body = asked
      ? { status: { allowed: asked.namespace !== closed } }
      : pages[request.url.split("?")[0]];
    response.writeHead(body ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true };
  return JSON.stringify({
    "current-context": "it",
    clusters: [{ name: "it", cluster }],
    users: [{ name: "it", user: { token: "none" } }],
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
  });
}

test.each([
  ["kube-flannel", /"delete" on pods in namespace kube-flannel.*rbac\.systemNamespaces/],
  ["web", /all 3 are granted/],
])(
  "the check of rights looks where the CNI runs, and still passes, when %s is closed",
  async (closed, detail) => {
    const kubeconfig = await flannelClosing(closed);
    const settings = ClusterConfig.parse({ name: "it", nodeAccess: { pods: false } });
    const config = Config.parse({ policy: { mode: "approve" } });
    const checks = [];
    for await (const check of checkCluster(config, [], settings, async () => kubeconfig)) checks.push(check);
    expect(checks.filter(({ ok }) => !ok)).toEqual([]);
    expect(checks.find(({ name }) => name.includes("kube-flannel")).detail).toMatch(detail);
  },
);
