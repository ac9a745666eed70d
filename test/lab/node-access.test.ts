import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { checkEverything } from "../../functions/hosts/checks/index.ts";
import { connectCluster } from "../../shared/clients/fleet/fleet.ts";
import { MissingProgram } from "../../shared/clients/node-shell.ts";
import { ClusterConfig } from "../../shared/config/cluster.ts";
import { Config } from "../../shared/config/schema.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { ECHO_PORT } from "../../shared/domain/facts/traffic.ts";
import { installCrds, minimalCrd } from "./harness/crds.ts";
import { isReady } from "./harness/kube.ts";
import { probePods } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { kubeconfigWithRules } from "./harness/rbac.ts";
import { sshAccess } from "./harness/sshd.ts";

let lab;
beforeAll(async () => {
  lab = await startLab({ nodes: 1 });
});
afterAll(() => lab.stop());

const connect = (config = {}) =>
  connectCluster(ClusterConfig.parse({ name: "lab", kubeconfig: lab.kubeconfig, ...config }));

let sessions = 0;
function session(nodeAccess = {}, options = {}) {
  const opened = connect({ nodeAccess }).openSession({ id: `test-${++sessions}`, ...options });
  onTestFinished(() => opened.close());
  const run = (access, script, timeoutMs?: number) =>
    opened.shell({ node: "n1" }).run({
      access,
      timeoutMs,
      argv: (root) => (Array.isArray(script) ? script : ["sh", "-c", script, "sh", root]),
      parse: (result) => result,
    });
  return { ...opened, run };
}

const podCreations = () =>
  lab
    .requests()
    .filter(
      ({ verb, objectRef }) => verb === "create" && objectRef.resource === "pods" && !objectRef.subresource,
    ).length;

describe("the Kubernetes client", () => {
  const Named = z.object({
    apiVersion: z.string(),
    metadata: z.object({ name: z.string(), resourceVersion: z.string() }),
  });
  const configMaps = { groups: [""], plural: "configmaps" };
  const ref = (name) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    plural: "configmaps",
    namespace: "default",
    name,
  });

  test("notices a new CRD, and tells a missing object from a refusal", async () => {
    const { kube } = connect();
    const widgets = { groups: ["old.example.com", "example.com"], plural: "widgets" };
    expect(await kube.list(widgets, Named)).toBe(absent);

    await installCrds(lab, [minimalCrd("example.com", "v1beta1", "Widget")]);
    await lab.kube.create({ apiVersion: "example.com/v1beta1", kind: "Widget", metadata: { name: "one" } });
    await expect.poll(() => kube.list(widgets, Named)).toMatchObject([{ apiVersion: "example.com/v1beta1" }]);
    expect(await kube.get(widgets, { name: "two" }, Named)).toBe(absent);
    expect(await kube.list({ ...widgets, plural: "gadgets" }, Named)).toBe(absent);

    const kubeconfig = await kubeconfigWithRules(lab, "narrow", [
      { apiGroups: [""], resources: ["nodes"], verbs: ["get"] },
    ]);
    await expect(connect({ kubeconfig }).kube.get(widgets, { name: "two" }, Named)).rejects.toMatchObject({
      kind: "denied",
      remedy: 'Grant "get" on widgets.example.com to system:serviceaccount:default:narrow.',
    });
  });

  test("writes only against the version and the UID that it saw", async () => {
    const { kube } = connect();
    const uid = await kube.create(ref("guarded"), { metadata: { name: "guarded" }, data: { a: "1" } });
    const seen = (await kube.getObject(ref("guarded"), Named)).metadata.resourceVersion;
    await kube.patch(ref("guarded"), seen, { merge: { data: { a: "2" } } });

    for (const patch of [{ merge: { data: { a: "3" } } }, { json: [{ op: "remove", path: "/data/a" }] }]) {
      await expect(kube.patch(ref("guarded"), seen, patch)).rejects.toMatchObject({ kind: "conflict" });
    }
    await kube.delete({ ...ref("guarded"), uid: "another" });
    expect((await lab.kube.get("/api/v1/namespaces/default/configmaps/guarded")).data).toEqual({ a: "2" });

    await kube.delete({ ...ref("guarded"), uid });
    expect(await kube.getObject(ref("guarded"), Named)).toBe(absent);
  });

  test("watches through a restart of the API server", async () => {
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const seen = [];
    const options = { namespace: "default", labelSelector: "watched", signal: stop.signal };
    void (async () => {
      for await (const { type, item, items } of connect().kube.watch(configMaps, Named, options)) {
        seen.push([type, ...(items ?? (item ? [item] : [])).map(({ metadata }) => metadata.name)].join(" "));
      }
    })();
    const add = (name) =>
      lab.kube.create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, labels: { watched: "" } } });
    await expect.poll(() => seen).toEqual(["listed"]);
    await add("before");
    await expect.poll(() => seen).toContain("changed before");

    await lab.stopApiServer();
    await expect.poll(() => seen).toContain("interrupted");
    await lab.startApiServer();
    await expect.poll(() => seen.at(-1)).toBe("listed before");
    await lab.kube.delete("/api/v1/namespaces/default/configmaps/before");
    await expect.poll(() => seen.at(-1)).toBe("deleted before");
  });
});

test("config check --connect names each right that is missing", async () => {
  const kubeconfig = await kubeconfigWithRules(lab, "reader", [
    { apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch"] },
  ]);
  const clusters = [
    { name: "whole", kubeconfig: lab.kubeconfig },
    { name: "narrow", kubeconfig, policy: { mode: "observe" } },
    { name: "dead", kubeconfig, server: "https://127.0.0.1:1" },
  ];
  const checks = [];
  for await (const check of checkEverything(Config.parse({ clusters }))) checks.push(check);

  const failed = checks.filter(({ ok }) => !ok);
  expect(checks.filter(({ name, ok }) => ok && name.startsWith("whole"))).toHaveLength(5);
  expect(failed).toMatchObject([
    {
      name: "narrow: rights to diagnose",
      remedy: expect.stringContaining('Grant "list" on daemonsets.apps.'),
    },
    {
      name: "narrow: rights to probe nodes",
      remedy: expect.stringContaining('"get" and "create" on pods/exec in namespace kube-system'),
    },
    { name: "narrow: probe image", remedy: expect.stringContaining('Grant "create" on pods') },
    { name: "dead: API server", detail: expect.stringContaining("the connection was refused") },
  ]);
  expect(await probePods(lab)).toEqual([]);
});

test("config check --connect tries each workload cluster with the kubeconfig in its Secret", async () => {
  await installCrds(lab, [minimalCrd("cluster.x-k8s.io", "v1beta2", "Cluster", "Namespaced")]);
  const narrow = await kubeconfigWithRules(lab, "narrow", [
    { apiGroups: [""], resources: ["nodes"], verbs: ["list"] },
  ]);
  for (const [name, kubeconfig] of Object.entries({ whole: lab.kubeconfig, narrow })) {
    const metadata = { namespace: "default", name };
    await lab.kube.create({ apiVersion: "cluster.x-k8s.io/v1beta2", kind: "Cluster", metadata, spec: {} });
    await lab.kube.create({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { ...metadata, name: `${name}-kubemend` },
      stringData: { value: readFileSync(kubeconfig, "utf8") },
    });
  }
  const config = Config.parse({
    clusters: [{ name: "mgmt", kubeconfig: lab.kubeconfig, clusterApi: true, nodeAccess: { pods: false } }],
    workloadClusters: { secretSuffix: "-kubemend" },
  });
  const results = {};
  for await (const { name, ok } of checkEverything(config)) results[name] = ok;

  expect(results).toMatchObject({
    "mgmt: rights to diagnose": true,
    "whole: rights to diagnose": true,
    "narrow: API server": true,
    "narrow: rights to diagnose": false,
  });
});

describe("probe pods", () => {
  const capabilities = "grep CapEff /proc/self/status";

  test("have no more rights than their commands need, and are removed", async () => {
    let announced = 0;
    const { run, close } = session({}, { beforeFirstPod: async () => announced++ });
    await lab.node("n1").write("/etc/marker", "on the host");

    const [network, link] = await Promise.all([
      run("host-network", `${capabilities}; ls /host /var/run/secrets`),
      run("host-network", ["ip", "-o", "-4", "addr", "show", "eth0"]),
    ]);
    expect(network.stdout).toBe("CapEff:\t0000000000003000\n");
    expect(link.stdout).toContain(lab.node("n1").address);
    expect(await probePods(lab)).toHaveLength(1);

    const files = await run("host-files", 'cat "$1/etc/marker"; echo changed > "$1/etc/marker"');
    expect(files).toMatchObject({ stdout: "on the host", stderr: expect.stringContaining("Read-only") });
    expect(await run("host-root", ["systemctl", "is-active", "kubelet"])).toMatchObject({
      stdout: "active\n",
    });

    await expect(run("host-network", ["no-such-tool"])).rejects.toThrow(/image .* has no no-such-tool/);
    await expect(run("host-network", "no-such-tool")).rejects.toBeInstanceOf(MissingProgram);
    await expect(run("host-root", ["no-such-tool"])).rejects.toThrow("Node n1 has no no-such-tool");
    await expect(run("host-network", ["sleep", "60"], 1000)).rejects.toThrow("did not end within 1s");
    await expect(run("host-network", ["cat", "/dev/zero"], 100_000)).rejects.toThrow("printed over 8 MiB");
    expect((await run("host-network", "exit 42")).exitCode).toBe(42);

    await close();
    expect({ announced, left: await probePods(lab) }).toEqual({ announced: 1, left: [] });
  });

  test("fail with the exact cause, once for the whole session", async () => {
    const before = podCreations();
    const unpullable = session({ image: "lab.invalid/missing:1" });
    for (const _ of ["first", "again"]) {
      await expect(unpullable.run("host-network", "true")).rejects.toThrow(
        /cannot pull the probe image lab.invalid\/missing:1/,
      );
    }
    await expect(session().run("pod-network", "true")).rejects.toThrow("its network plugin is not ready");
    expect(podCreations() - before).toBe(1);

    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await lab.kube.patch("/api/v1/namespaces/default", { metadata: { labels } });
    await expect(session({ namespace: "default" }).run("host-network", "true")).rejects.toMatchObject({
      message: expect.stringContaining("violates PodSecurity"),
      remedy: expect.stringContaining("kubectl label namespace default"),
    });
  });

  test("of a process that died are found by their session", async () => {
    await session({}, { id: "a session/that died" }).run("host-network", "true");
    await connect().cleanUp("a session/that died");
    expect(await probePods(lab)).toEqual([]);
  });

  test("on the pod network run unprivileged, ping, and echo TCP and UDP", async () => {
    const node = lab.node("n1");
    const cni = (type) =>
      JSON.stringify({
        cniVersion: "0.3.1",
        name: "lab",
        type,
        ipam: { type: "host-local", subnet: node.podBlock, routes: [{ dst: "0.0.0.0/0" }] },
      });
    await node.write(
      "/opt/cni/bin/broken",
      `#!/bin/sh\n[ $CNI_COMMAND = ADD ] || exec /usr/lib/cni/ptp\necho '{"code":1,"msg":"no addresses left"}'; exit 1\n`,
      "755",
    );
    await node.write("/etc/cni/net.d/10-lab.conf", cni("broken"));
    await expect.poll(async () => isReady(await lab.kube.get("/api/v1/nodes/n1"))).toBe(true);
    await expect(session().podAddress("n1")).rejects.toThrow("no addresses left");

    await node.write("/opt/cni/bin/broken", "#!/bin/sh\nexec /usr/lib/cni/ptp\n", "755");
    const { run, podAddress } = session();
    const address = await podAddress("n1");
    expect((await run("pod-network", `id -u; ${capabilities}`)).stdout).toBe(
      "65534\nCapEff:\t0000000000000000\n",
    );
    expect((await run("pod-network", ["ping", "-c", "1", "-W", "5", node.address])).exitCode).toBe(0);
    const echo = (protocol, bytes) =>
      node.sh(`head -c ${bytes} /dev/zero | socat -t 1 - ${protocol}:${address}:${ECHO_PORT} | wc -c`);
    await expect
      .poll(() => Promise.all([echo("TCP", 200_000), echo("UDP", 1400)]))
      .toEqual(["200000\n", "1400\n"]);
  });

  test("go without their sysctl where a policy forbids it", async () => {
    const apiVersion = "admissionregistration.k8s.io/v1";
    const metadata = { name: "no-sysctls" };
    const resourceRules = [
      { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] },
    ];
    const validations = [
      { expression: "!has(object.spec.securityContext.sysctls)", message: "sysctls are not allowed" },
    ];
    await lab.kube.create({
      apiVersion,
      kind: "ValidatingAdmissionPolicy",
      metadata,
      spec: { matchConstraints: { resourceRules }, validations },
    });
    const binding = { policyName: metadata.name, validationActions: ["Deny"] };
    await lab.kube.create({ apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata, spec: binding });

    const pingGroups = async () =>
      (await session().run("pod-network", "cat /proc/sys/net/ipv4/ping_group_range")).stdout;
    await expect.poll(pingGroups).not.toContain("65534");
  });

  test("give way to SSH where the kubelet cannot be reached, and are not made where it is silent", async () => {
    const ssh = await sshAccess(lab);
    await ssh.serveOn(lab.node("n1"));
    // First the kubelet runs pods, and the API server cannot reach it.
    await lab.node("n1").sh("iptables -A INPUT -p tcp --dport 10250 -j REJECT");
    await expect(session().run("host-network", "true")).rejects.toMatchObject({
      remedy: expect.stringContaining("port 10250"),
    });
    expect((await session({ ssh: ssh.config }).run("host-network", "hostname")).stdout).toBe("n1\n");

    await lab.node("n1").systemctl("stop", "kubelet");
    // The controller manager would write the same within a minute.
    const conditions = [{ type: "Ready", status: "Unknown", reason: "NodeStatusUnknown" }];
    await lab.kube.patch("/api/v1/nodes/n1/status", { status: { conditions } }, "strategic-merge");
    const before = podCreations();

    await expect(session().run("host-network", "true")).rejects.toThrow("its kubelet is not reporting");
    expect((await session({ ssh: ssh.config }).run("host-root", "id -u; hostname")).stdout).toBe("0\nn1\n");
    expect(podCreations()).toBe(before);
  });
});
