import { once } from "node:events";
import { createServer } from "node:https";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { KUBELET_CONFIG, RESTART_KUBELET, SYSTEM, startWorld } from "../field/world.ts";
import { blockPods, refuseNew } from "../harness/admission.ts";
import { asking } from "../harness/asking.ts";
import { condition, isReady } from "../harness/kube.ts";
import { kubemend } from "../harness/kubemend.ts";
import { clientCertFile } from "../harness/node.ts";
import { redate } from "../harness/pki.ts";
import { until } from "../harness/process.ts";
import { EMPTY_CONNTRACK, fillConntrack } from "../network/host-faults.ts";

// One part of a kubeadm cluster is broken at a time, and put back. Flannel is a stand-in.
let world, lab, kube, ask;
beforeAll(async () => {
  world = await startWorld("flannel");
  ({ lab, kube } = world);
  ask = asking(lab, world.ssh);
}, 600_000);
afterEach(() => world.restore());
afterAll(() => lab?.stop());

const COREDNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
const A_SERVICE = "kubernetes.default.svc.cluster.local";

/** A whole diagnosis raises this cause alone, and offers no plan. */
async function expectCause(cause: string, words: RegExp, ...flags: string[]) {
  const { code, found, plan } = await ask.diagnose({ ssh: world.ssh }, ...flags);
  const summary = expect.stringMatching(words);
  expect([code, plan, found]).toMatchObject([1, null, [{ verdict: "fault", cause, summary }]]);
}

const reports = (node: string, type: string, status = "True") =>
  until(
    `${type} to be ${status} on ${node}`,
    async () => condition(await kube.get(`/api/v1/nodes/${node}`), type)?.status === status,
  );

const dnsFails = () => until("names to fail", async () => !(await world.resolves(A_SERVICE)));

const probeFailed = (words: string) =>
  until("a readiness probe to fail", async () =>
    (await kube.list(`${SYSTEM}/events?fieldSelector=reason=Unhealthy`)).some(({ message }) =>
      message.includes(words),
    ),
  );

test.each([
  ["coredns-down", "Only coredns-down was run"],
  ["pod-platform", "No alert names a pod"],
  ["machine-join", "such as --machine"],
])("one playbook: %s says what it left out", async (playbook, words) => {
  const { stdout } = await kubemend(lab, ["diagnose", "--playbook", playbook]);
  console.log(stdout);
  expect(stdout.replace(/\s+/g, " ")).toContain(words);
});

test("dns: no Service has the pods' resolver's address", async () => {
  const { spec, metadata } = await kube.get(`${SYSTEM}/services/kube-dns`);
  const { name, namespace, labels } = metadata;
  world.undo(() =>
    kube.create({ apiVersion: "v1", kind: "Service", metadata: { name, namespace, labels }, spec }),
  );
  await kube.delete(`${SYSTEM}/services/kube-dns`);
  await dnsFails();
  await expectCause("no-cluster-dns", /no Service has that address/);
});

test("dns: the Corefile lacks the plugin that the readiness probe asks", async () => {
  await world.editConfigMap("coredns", "Corefile", "kube-dns", (text) => text.replace(/^ *ready\n/m, ""));
  await Promise.all([dnsFails(), probeFailed("connection refused")]);
  await expectCause("dns-probe-fails", /refuses the port of its readiness probe, 8181/);
});

test("dns: the readiness probe asks for a path that CoreDNS does not serve", async () => {
  const probePath = (value) =>
    kube.patch(
      COREDNS,
      [
        { op: "replace", path: "/spec/strategy", value: { type: "Recreate" } },
        { op: "replace", path: "/spec/template/spec/containers/0/readinessProbe/httpGet/path", value },
      ],
      "json",
    );
  world.undo(() => probePath("/ready"));
  await probePath("/readyz");
  await Promise.all([dnsFails(), probeFailed("404")]);
  await expectCause("dns-probe-fails", /does not know the path/);
});

test("dns: the Corefile serves another domain than the kubelets give their pods", async () => {
  await world.editConfigMap("coredns", "Corefile", "kube-dns", (text) =>
    text.replaceAll("cluster.local", "cluster.example"),
  );
  await until("the other domain", () => world.resolves("kubernetes.default.svc.cluster.example"));
  await expectCause("dns-domain-unserved", /under cluster.local, .* under cluster.example/);
});

test("dns: all of its pods are on a node that goes silent, and the command for a person brings names back", async () => {
  await lab.kubectl("cordon", "n1", "n2");
  await kube.delete(`${SYSTEM}/pods?labelSelector=k8s-app%3Dkube-dns`);
  await until("DNS to run on n3 alone", async () => {
    const pods = await kube.list(`${SYSTEM}/pods?labelSelector=k8s-app%3Dkube-dns`);
    return pods.length > 0 && pods.every((pod) => pod.spec.nodeName === "n3" && isReady(pod));
  });
  await lab.kubectl("uncordon", "n1", "n2");
  await world.change("n3", "systemctl stop kubelet", "systemctl start kubelet");
  await reports("n3", "Ready", "Unknown");
  await dnsFails();
  const { found } = await ask.diagnose({ ssh: world.ssh });
  expect(found).toMatchObject([
    { cause: "kubelet-stopped", about: ["n3"] },
    { cause: "packet-dropped", summary: expect.stringContaining("on n3, which is not Ready") },
  ]);
  await lab.kubectl(...found[1].instructions[1].split(" ").slice(1));
  await until("names to resolve", () => world.resolves(A_SERVICE));
});

test("network: a node has no route to the Services", async () => {
  await world.change("n3", "ip route del default", `ip route add default via ${lab.address}`);
  await expect(lab.node("n3").sh(`curl -skm 3 https://${world.serviceAddress(1)}/livez`)).rejects.toThrow();
  await expectCause("no-route-to-services", /^n3 /, "--node", "n3");
});

test("network: a node's CNI config has another node's range", async () => {
  const conflist = "/etc/cni/net.d/10-flannel.conflist";
  await world.edit("n3", conflist, "sed -i s/198.19.3.0/198.19.9.0/ $file", "ip addr flush dev cni0 || true");
  await expectCause("wrong-pod-range", /^New pods on n3 get addresses such as 198\.19\.9\./, "--node", "n3");
});

test("network: a Ready node has kept NetworkUnavailable from a CNI that is gone", async () => {
  // The condition is written as that CNI's agent would have. The taint that follows is the controller's own.
  const set = (fields) =>
    kube.patch(
      "/api/v1/nodes/n3/status",
      { status: { conditions: [{ type: "NetworkUnavailable", ...fields }] } },
      "strategic-merge",
    );
  world.undo(() => set({ $patch: "delete" }));
  const lastTransitionTime = new Date(Date.now() - 600_000).toISOString();
  await set({ status: "True", reason: "CalicoIsDown", lastTransitionTime });
  await until("the taint", async () => (await kube.get("/api/v1/nodes/n3")).spec.taints);
  await expectCause("network-unavailable", /^n3 .*CalicoIsDown/);
});

test("network: a connection table is four fifths full", async () => {
  const alert = { alertname: "NodeHighNumberConntrackEntriesUsed", node: "n3" };
  const answer = () => ask.answer("conntrack-full", alert, { cluster: {} });
  expect(await answer()).toMatchObject({ verdict: "healthy" });
  await world.change("n3", fillConntrack(0.8), EMPTY_CONNTRACK);
  expect(await answer()).toMatchObject({ cause: "conntrack-filling", subject: { name: "n3" } });
});

test("node: its NIC is down", async () => {
  await world.change(
    "n3",
    "ip link set eth0 down",
    `ip link set eth0 up; ip route replace default via ${lab.address}`,
  );
  await reports("n3", "Ready", "Unknown");
  await expectCause("node-unreachable", /^n3 .* neither n1 nor n2/, "--node", "n3");
});

test("node: its threshold for disk space is set the wrong way round", async () => {
  const disk = "/var/lib/kubelet";
  await world.change(
    "n3",
    `mount -o remount,size=200M ${disk}; fallocate -l 40M ${disk}/data`,
    `rm ${disk}/data; mount -o remount,size=50% ${disk}`,
  );
  const threshold = "sed -i 's/^evictionHard:/&\\n  nodefs.available: 90%/' $file";
  await world.edit("n3", KUBELET_CONFIG, threshold, RESTART_KUBELET);
  await reports("n3", "DiskPressure");
  await expectCause("disk-threshold-wrong", /^n3 .*nodefs.available/, "--node", "n3");
});

test("node: its clock is off its time source", async () => {
  // With -x, chronyd measures the clock, which is this machine's, and never sets it.
  async function startChrony(node, config) {
    await node.write("/etc/chrony/chrony.conf", config);
    await node.startUnit("time", ["chronyd", "-n", "-x"]);
    world.undo(() => node.systemctl("disable", "--now", "time"));
  }
  const [source, node] = [lab.node("n1"), lab.node("n3")];
  const follow = async () => {
    await startChrony(node, `server ${source.address} iburst minpoll -2 maxpoll -2\n`);
    await until("chrony to follow its source", () => node.sh("chronyc waitsync 1"));
    return ask.answer("node-vitals", { alertname: "NodeClockSkewDetected", node: "n3" });
  };
  await startChrony(source, "local stratum 8\nallow\nmanual\n");
  expect(await follow()).toMatchObject({ verdict: "healthy" });
  await source.sh('chronyc settime "$(date -d +5seconds "+%b %d, %Y %T")"');
  expect(await follow()).toMatchObject({
    cause: "clock-drifting",
    summary: expect.stringMatching(/^The clock of n3 is [3-5]\d{3} ms off/),
  });
});

test("node: its kubelet cannot ask for a new client certificate", async () => {
  const n1 = lab.node("n1");
  world.undo(await refuseNew(lab, "certificatesigningrequests"));
  await kube.delete("/apis/certificates.k8s.io/v1/certificatesigningrequests");
  await n1.sh(
    `openssl x509 -in ${clientCertFile} -out /root/own.crt; openssl pkey -in ${clientCertFile} -out /root/own.key`,
  );
  // A kubelet renews once 70 to 90% of a certificate's time is over.
  await redate(n1, "/root/own.crt", 20);
  await world.edit("n1", clientCertFile, "cat /root/own.crt /root/own.key >$file", RESTART_KUBELET);
  await until("a renewal to fail", async () =>
    /client_expiration_renew_errors [1-9]/.test(
      await lab.kubectl("get", "--raw", "/api/v1/nodes/n1/proxy/metrics"),
    ),
  );
  expect(
    await ask.answer("node-vitals", { alertname: "KubeletClientCertificateRenewalErrors", node: "n1" }),
  ).toMatchObject({
    cause: "kubelet-cert-not-renewed",
    summary: expect.stringMatching(/^The kubelet on n1 has failed \d+ times? to renew its client/),
  });
});

test("node: its runtime hangs, and after three minutes its PLEG is unhealthy", async () => {
  const signal = (name) => `systemctl kill --kill-whom=main --signal=${name} containerd`;
  await world.change("n3", signal("STOP"), signal("CONT"));
  for (const [words, cause] of [
    ["runtime is down", "runtime-hung"],
    ["PLEG is not healthy", "pleg-unhealthy"],
  ]) {
    await until(
      words,
      async () => condition(await kube.get("/api/v1/nodes/n3"), "Ready").message.includes(words),
      300_000,
    );
    const { found, plan } = await ask.diagnose({ ssh: world.ssh }, "--node", "n3");
    expect([plan, found]).toMatchObject([null, [{ cause, subject: { name: "n3" } }]]);
  }
}, 600_000);

test("control plane: an aggregated API has come back", async () => {
  const { pem } = await lab.ca.issue({ subject: "/CN=samples" });
  const server = createServer({ key: pem, cert: pem }, (_, response) => response.end("{}"));
  await once(server.listen(8443, lab.address), "listening");
  world.undo(async () => server.close().closeAllConnections());
  const [name, namespace, group] = ["samples", "default", "lab.example.com"];
  const api = `/apis/apiregistration.k8s.io/v1/apiservices/v1.${group}`;
  world.undo(() =>
    lab.kubectl("delete", `apiservice/v1.${group}`, `service/${name}`, `endpointslice/${name}`),
  );
  await kube.create({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { ports: [{ port: 443 }] },
  });
  await kube.create({
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: `v1.${group}` },
    spec: {
      group,
      version: "v1",
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
      service: { namespace, name },
    },
  });
  for (const [ready, status] of [
    [true, "True"],
    [false, "False"],
    [true, "True"],
  ]) {
    await kube.apply({
      apiVersion: "discovery.k8s.io/v1",
      kind: "EndpointSlice",
      metadata: { name, labels: { "kubernetes.io/service-name": name } },
      addressType: "IPv4",
      ports: [{ name: "", port: 8443 }],
      endpoints: [{ addresses: [lab.address], conditions: { ready } }],
    });
    await until(
      `Available to be ${status}`,
      async () => condition(await kube.get(api), "Available").status === status,
    );
  }
  const about = (api) =>
    ask.answer("aggregated-api-down", { alertname: "KubeAggregatedAPIErrors", name: api });
  expect(await about("v1.apps")).toMatchObject({ verdict: "healthy" });
  expect(await about(`v1.${group}`)).toMatchObject({ cause: "aggregated-api-flapping", subject: { name } });
});

test("control plane: a webhook that is down blocks the pods of DNS", async () => {
  world.undo(async () => {
    await lab.kubectl("delete", "validatingwebhookconfiguration", "policy");
    await lab.kubectl("-n", "kube-system", "rollout", "restart", "deployment/coredns");
  });
  await blockPods(lab);
  await world.restartPods("kube-dns");
  await until("a refusal", async () => condition(await kube.get(COREDNS), "ReplicaFailure"));
  await dnsFails();
  await expectCause("webhook-blocks-pods", /fails closed, .* Deployment kube-system\/coredns$/);
});

test("control plane: the API server fails its own check of etcd, and no host may be read", async () => {
  await world.change("n1", "pkill -STOP -x etcd", "pkill -CONT -x etcd");
  const { code, found } = await ask.diagnose({}, "--api-only");
  expect([code, found]).toMatchObject([
    1,
    [{ cause: "api-server-failing", error: { line: expect.stringContaining("etcd") } }],
  ]);
});
