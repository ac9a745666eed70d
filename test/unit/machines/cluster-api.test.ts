import { describe, expect, test } from "vitest";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { machineFinder } from "../../../functions/ingest/machine-targets.ts";
import { ANNOUNCE_AT_BOOT } from "../../../functions/playbooks/faults/stale-arp/announce-at-boot.ts";
import { staleArp } from "../../../functions/playbooks/faults/stale-arp/index.ts";
import { nodeWatcher } from "../../../functions/watch/nodes.ts";
import { tryPlaybook } from "../../../functions/worker/diagnosis/try-playbook.ts";
import { withWorkloadClusters } from "../../../shared/clients/cluster-api/fleet.ts";
import { listerOf, listMachines } from "../../../shared/clients/cluster-api/inventory.ts";
import { readBootstrapSources } from "../../../shared/clients/cluster-api/owners.ts";
import { Config } from "../../../shared/config/schema.ts";
import { present } from "../../../shared/domain/evidence.ts";
import { bootstrapSources } from "../../../shared/domain/facts/machines.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { silentLog } from "../../../shared/log.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { rig } from "./rig.ts";

const CAPI = "cluster.x-k8s.io";

function managementCluster() {
  const cluster = simulateCluster({
    name: "mgmt",
    cni: "none",
    nodes: 1,
    config: { clusterApi: true, policy: { mode: "observe" } },
  });
  const put = (group: string, kind: string, id: string, { metadata = {}, ...body } = {}) => {
    const [namespace, name] = id.split("/");
    return cluster.objects.put({
      apiVersion: group ? `${group}/v1beta1` : "v1",
      kind,
      metadata: { namespace, name, ...metadata },
      ...body,
    });
  };
  let day = 0;
  function addWorkload(id: string, secret: string | null = "-kubeconfig") {
    put(CAPI, "Cluster", id, {
      metadata: { creationTimestamp: new Date(Date.UTC(2026, 0, ++day)).toISOString() },
    });
    if (secret) put("", "Secret", id + secret, { data: { value: btoa("apiVersion: v1\nkind: Config") } });
  }
  const fleet = (settings = {}, ...others) =>
    withWorkloadClusters(fleetOf(cluster, ...others), { config: Config.parse(settings), log: silentLog });
  return { cluster, put, addWorkload, fleet };
}

const links = async (fleet) =>
  (await fleet.list()).map(({ name, management }) => [
    name,
    management && `${management.namespace}/${management.name}`,
  ]);

describe("the fleet", () => {
  test("gains each Cluster that has a kubeconfig, with its management cluster's policy", async () => {
    const { addWorkload, fleet } = managementCluster();
    for (const id of ["team-b/prod", "team-a/prod"]) addWorkload(id);
    addWorkload("team-a/unborn", null);
    const served = fleet();
    expect(await links(served)).toEqual([
      ["mgmt", undefined],
      ["prod", "team-b/prod"],
      ["prod.team-a", "team-a/prod"],
    ]);
    expect((await served.get("prod")).config).toMatchObject({
      policy: { mode: "observe" },
      clusterApi: false,
    });
    expect(await served.get("prod")).toBe(await served.get("prod"));
  });

  test("keeps a listed cluster's own credentials, and serves a cluster that manages itself once", async () => {
    const { cluster, addWorkload, fleet } = managementCluster();
    for (const id of ["a/prod", "a/self"]) addWorkload(id);
    const annotations = { [`${CAPI}/cluster-namespace`]: "a", [`${CAPI}/cluster-name`]: "self" };
    cluster.kube.pages.unshift((path) =>
      path === "/api/v1/nodes" ? JSON.stringify({ items: [{ metadata: { annotations } }] }) : undefined,
    );
    const listed = simulateCluster({ name: "prod", nodes: 1 });
    const served = fleet({}, listed);
    expect(await links(served)).toEqual([
      ["mgmt", "a/self"],
      ["prod", "a/prod"],
    ]);
    expect((await served.get("prod")).kube).toBe(listed.kube);
  });

  test("with scoped credentials, never reads an admin kubeconfig", async () => {
    const { cluster, addWorkload, fleet } = managementCluster();
    addWorkload("a/scoped", "-kubemend");
    addWorkload("a/admin-only");
    const read = [];
    cluster.kube.before.push(({ plural, id }) => void (plural === "secrets" && read.push(id)));
    const served = fleet({ workloadClusters: { secretSuffix: "-kubemend" } });
    expect(await links(served)).toEqual([
      ["mgmt", undefined],
      ["scoped", "a/scoped"],
    ]);
    await expect((await served.get("scoped")).kube.text("/version")).rejects.toThrow(Failure);
    expect(read).toEqual(["a/scoped-kubemend", "a/admin-only-kubemend", "a/scoped-kubemend"]);
  });

  test("outlasts an outage of the management cluster, and never takes one for an empty fleet", async () => {
    const { cluster, addWorkload, fleet } = managementCluster();
    addWorkload("a/prod");
    const served = fleet();
    await served.list();
    cluster.kube.before.push(() =>
      Promise.reject(new Failure("unavailable", "mgmt does not answer", "Check it.")),
    );
    await served.refresh("mgmt");
    expect((await served.get("prod")).name).toBe("prod");
    await expect(fleet().get("prod")).rejects.toThrow("mgmt does not answer");
  });

  test("gives a Machine that is asked for on the management cluster to its own cluster", async () => {
    const { put, addWorkload, fleet } = managementCluster();
    addWorkload("a/prod");
    put(CAPI, "Machine", "a/worker-1", { spec: { clusterName: "prod" } });
    const { find } = machineFinder(fleet());
    expect(await find("mgmt", "a/worker-1")).toMatchObject({
      cluster: "prod",
      kind: "machine",
      name: "worker-1",
    });
    await expect(find("prod", "a/worker-2")).rejects.toThrow(
      "has no Machine a/worker-2. Did you mean a/worker-1?",
    );
    await expect(find("prod", "worker-1")).rejects.toThrow("NAMESPACE/NAME");
  });
});

test("a Machine takes its name, MAC and address from its VM, and never the shared address", async () => {
  const { cluster, put } = managementCluster();
  const owned = (kind: string, name: string) => ({
    ownerReferences: [{ apiVersion: "v1beta1", kind, name, uid: name }],
  });
  const noNodeYet = { conditions: [{ type: "NodeHealthy", status: "False", reason: "WaitingForNodeRef" }] };
  put(CAPI, "Cluster", "a/prod", { spec: { controlPlaneEndpoint: { host: "10.0.0.2", port: 6443 } } });
  put(CAPI, "Machine", "a/cp-1", {
    metadata: owned("KubeadmControlPlane", "cp"),
    spec: { clusterName: "prod", infrastructureRef: { kind: "VSphereMachine", name: "cp-x" } },
    status: noNodeYet,
  });
  put(`infrastructure.${CAPI}`, "VSphereVM", "a/site-cp-1", {
    metadata: owned("VSphereMachine", "cp-x"),
    spec: { server: "vc.example.com" },
    status: {
      vmRef: "VirtualMachine:vm-12",
      addresses: ["10.0.0.2", "10.0.0.7", "fd00::7"],
      network: [{ macAddr: "00:50:56:AA:00:07", ipAddrs: ["10.0.0.7"] }],
    },
  });
  expect(await listMachines(listerOf(cluster.kube))).toMatchObject([
    {
      hostname: "site-cp-1",
      addresses: ["10.0.0.7"],
      nics: [{ mac: "00:50:56:aa:00:07" }],
      vm: { server: "vc.example.com", id: "vm-12" },
      group: { kind: "KubeadmControlPlane", name: "cp" },
      unhealthyNode: undefined,
    },
  ]);
});

test("a management cluster lists the templates that do not announce, with what each patch would roll", async () => {
  const { cluster, put } = managementCluster();
  const template = (name: string, preKubeadmCommands: string[], labels = {}) =>
    put(`bootstrap.${CAPI}`, "KubeadmConfigTemplate", `a/${name}`, {
      metadata: { labels },
      spec: { template: { spec: { preKubeadmCommands } } },
    });
  template("fixed", [ANNOUNCE_AT_BOOT]);
  template("plain", ["login --password hunter2", "arping -D -c 1 10.0.0.1"]);
  template("generated", [], {
    [`topology.${CAPI}/owned`]: "",
    [`${CAPI}/cluster-name`]: "prod",
    [`topology.${CAPI}/deployment-name`]: "pool",
  });
  put(`controlplane.${CAPI}`, "KubeadmControlPlane", "a/cp", { spec: { kubeadmConfigSpec: {} } });
  put(CAPI, "Cluster", "a/prod", {
    spec: {
      topology: { class: "standard", workers: { machineDeployments: [{ name: "pool", class: "small" }] } },
    },
  });

  const sources = await readBootstrapSources(listerOf(cluster.kube));
  expect(JSON.stringify(sources)).not.toContain("hunter2");
  const { finding } = tryPlaybook(staleArp, [[bootstrapSources, present(sources)]]);
  expect(finding.verdict).toBe("healthy");
  expect(finding.table.rows.map((row) => [row[0], row[3]])).toEqual([
    ["a/plain", "rolls nothing, and reaches new Machines only"],
    ["a/generated", "rolls the Machines of every Cluster of class standard"],
    ["a/cp", "rolls the control plane"],
  ]);
  const [plain, generated, controlPlane] = finding.warnings;
  expect(plain).toContain('"path":"/spec/template/spec/preKubeadmCommands/0"');
  expect(JSON.parse(generated.split("\n")[1]).definitions[0].selector.matchResources).toEqual({
    machineDeploymentClass: { names: ["small"] },
  });
  expect(controlPlane).toMatch(
    /Warning: applying it rolls the control plane.*"path":"\/spec\/kubeadmConfigSpec\/preKubeadmCommands","value":\[/s,
  );
});

test("the age of a Machine without a Node is a metric until it joins", async () => {
  const world = await rig({ provider: "vsphere" });
  const guest = world.machines.add("new", {
    address: "198.18.0.50",
    mac: "00:50:56:aa:00:01",
    ageMs: 10_000,
  });
  const ages = async () =>
    (await world.runtime.metrics.getSingleMetric("kubemend_machine_without_node_seconds").get()).values;
  await world.poll();
  expect(await ages()).toMatchObject([{ labels: { cluster: "prod", machine: "new" } }]);
  expect((await ages())[0].value).toBeGreaterThanOrEqual(10);
  world.machines.join(guest);
  await world.poll();
  expect(await ages()).toEqual([]);
});

test("the Node watch reports changes alone, asks for a patrol when a node joins, and lists once", async () => {
  const cluster = simulateCluster({ nodes: 50, cni: "none" });
  const store = await openStore("sqlite::memory:");
  const stop = new AbortController();
  const heard = [];
  const setReady = (name: string, status: string) =>
    cluster.objects.edit("nodes", name, { status: { conditions: [{ type: "Ready", status }] } });
  setReady("n9", "False");
  const watcher = nodeWatcher(cluster, store);
  const context = {
    signal: stop.signal,
    accept: async (signals) =>
      void heard.push(
        ...signals.map(({ labels, status }) => `${labels.node} ${status} opens=${labels.opens}`),
      ),
    patrol: async () => void heard.push("patrol"),
    pollSoon: () => watcher.poll(context).then(() => void heard.push("polled")),
  };
  const watching = watcher.watch(context);
  const after = async (change: () => unknown) => {
    change();
    await expect.poll(() => heard.at(-1)).toBe("polled");
    return heard.splice(0).slice(0, -1);
  };

  expect(await after(() => {})).toEqual([]);
  const { requests } = cluster.kube;
  expect(await after(() => setReady("n2", "Unknown"))).toEqual(["n2 firing opens=true"]);
  expect(await after(() => ["n2", "n9"].map((name) => setReady(name, "True")))).toEqual([
    "n2 resolved opens=true",
  ]);
  expect(
    await after(() => [
      cluster.objects.edit("nodes", "n3", { spec: { unschedulable: true } }),
      setReady("n3", "Unknown"),
    ]),
  ).toEqual(["n3 firing opens=false"]);
  expect(await after(() => cluster.addNode())).toEqual(["patrol"]);
  expect(cluster.kube.requests).toBe(requests);
  stop.abort();
  await watching;
  await store.close();
});
