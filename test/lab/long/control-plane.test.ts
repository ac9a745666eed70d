import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from "vitest";
import { blockPods } from "../harness/admission.ts";
import { raised } from "../harness/asking.ts";
import { rolledOut } from "../harness/daemon-set.ts";
import { kubemend, writeConfig } from "../harness/kubemend.ts";
import { PKI, redate } from "../harness/pki.ts";
import { daemon, run, sh, until } from "../harness/process.ts";
import { MANIFESTS, startThreeServers } from "../harness/three-servers.ts";

// The tests share one cluster of three control-plane nodes and etcd members, and run in order. Each mends what it
// broke. Felix is a stand-in.
const QUOTA = 32 * 2 ** 20;
let lab, root, limited, diagnose, server, incidentsOf, answer, settled;
beforeAll(async () => {
  const etcdFlags = { "quota-backend-bytes": QUOTA, metrics: "extensive", "election-timeout": 3000 };
  ({ lab, root, limited, diagnose, server, incidentsOf, answer, settled } = await startThreeServers({
    etcdFlags,
  }));
  // Stock hosts have no etcdctl, so the tests keep theirs under another name.
  await lab.onEveryNode((node) => node.sh("mv /usr/bin/etcdctl /usr/bin/lab-etcdctl"));
}, 600_000);
afterAll(() => lab?.stop());

const causes = ({ found }) => found.map(({ cause }) => cause);
const mirror = (name) => lab.kube.get(`/api/v1/namespaces/kube-system/pods/${name}`);

/** A stopped server that has the control plane's addresses in its store, as any diagnosis leaves them. */
async function serverThatKnowsHosts(more = {}) {
  const own = await server(limited, more);
  const { id } = await own.open({ kind: "cluster", name: "lab" }, "version-skew");
  await until("a diagnosis", async () => (await own.incident(id)).status !== "diagnosing");
  await own.stop();
  return own;
}

/** Runs a command on each of these manifests, and puts them back after the test. */
async function editManifests(...edits: [node: string, part: string, command: string][]) {
  onTestFinished(async () => {
    for (const [node, part] of edits) await lab.node(node).sh(`mv /root/${part}.yaml ${MANIFESTS}/`);
    await settled();
  });
  for (const [node, part, command] of edits)
    await lab.node(node).sh(`cp ${MANIFESTS}/${part}.yaml /root/; ${command} ${MANIFESTS}/${part}.yaml`);
}

/** Repeats this until the test ends. */
function keepDoing(action: () => Promise<unknown>, pauseMs = 400) {
  let over = false;
  const loop = (async () => {
    for (; !over; await sleep(pauseMs)) await action().catch(() => {});
  })();
  onTestFinished(() => {
    over = true;
    return loop;
  });
}

const apiWorks = () =>
  lab.kubectl("get", "--request-timeout=5s", "--raw", "/readyz").then(
    () => true,
    () => false,
  );

/** Waits until a part has logged its misspelt flag, and that node's API server has been silent for long enough to count. */
const crashed = (name, flag) =>
  until(`${flag} to stop the API server on ${name}`, async () => {
    await lab.node(name).sh(`grep -qr ${flag} /var/log/pods/`);
    // The test's own client may still be connected to that server.
    const renewed = await lab.kubectl(
      ...`get leases -n kube-system -l kubernetes.io/hostname=${name} --request-timeout=5s`.split(" "),
      "-o=jsonpath={.items[0].spec.renewTime}",
    );
    return Date.now() - Date.parse(renewed) > 42_000;
  });

const ETCDCTL = `lab-etcdctl --command-timeout 60s --cacert ${PKI}/etcd/ca.crt --cert ${PKI}/etcd/peer.crt --key ${PKI}/etcd/peer.key`;
const etcdctl = (words, node = "n1") => lab.node(node).sh(`${ETCDCTL} ${words}`);
const statuses = async () =>
  JSON.parse(await etcdctl("endpoint status --cluster -w json")).map(({ Status }) => Status);
/** Writes 1.4 MB that many times, or until etcd refuses. Large values would leave a fifth of the file unused. */
const fill = (count) =>
  lab.node("n1").sh(`
    value=$(head -c 20000 /dev/zero | tr '\\0' x)
    for i in $(seq ${count}); do
      { echo; for k in $(seq 70); do echo put /registry/junk/$i-$k $value; done; echo; echo; } | ${ETCDCTL} txn >/dev/null 2>&1 || break
    done`);

/** Deletes the junk and its history, and waits until every member has freed the pages. */
async function dropJunk() {
  await etcdctl("del --prefix /registry/junk/");
  await etcdctl(`compact --physical ${(await statuses())[0].header.revision}`);
  await until("the pages to be free", async () => {
    // Pages count as free only after a later commit, and a full etcd takes no write but a delete.
    await etcdctl("del /registry/junk/none");
    return (await statuses()).every(({ dbSizeInUse }) => dbSizeInUse < QUOTA / 4);
  });
}

async function emptyEtcd() {
  await dropJunk();
  await etcdctl("defrag --cluster");
  await etcdctl("alarm disarm");
  await settled();
}

async function fillToQuota() {
  await fill(50);
  expect(await etcdctl("alarm list")).toContain("NOSPACE");
  await until("every Lease to be overdue", async () =>
    (await lab.kube.list("/apis/coordination.k8s.io/v1/leases")).every(
      ({ spec }) => Date.now() - Date.parse(spec.renewTime) > 16_000,
    ),
  );
}

/** A member samples a moving average of its round trips twice a minute. This waits for the next samples. */
async function nextRoundTrips(name) {
  async function read() {
    const page = await lab
      .node(name)
      .sh("curl -s 127.0.0.1:2381/metrics | grep ^etcd_network_peer_round_trip");
    const sum = (shape) => [...page.matchAll(shape)].reduce((total, [, value]) => total + Number(value), 0);
    const all = sum(/_count.* (\d+)$/gm);
    return { all, slow: all - sum(/le="0.1024".* (\d+)$/gm) };
  }
  const before = await read();
  await until("new samples", async () => (await read()).all >= before.all + 4);
  return { slow: (await read()).slow - before.slow };
}

/** The cluster's start, or an earlier test, leaves that average high for a while. */
const roundTripsAreQuick = () =>
  until("etcd's round trips to be quick", async () =>
    (await Promise.all(lab.nodes.map(({ name }) => nextRoundTrips(name)))).every(({ slow }) => slow === 0),
  );

test("healthy: the cluster and a host of it exit 0, with the shipped sudoers", async () => {
  await settled();
  const host = await diagnose({ ssh: limited }, "--host", lab.node("n2").address);
  expect.soft([host.code, host.findings.filter(({ remedy }) => remedy)]).toEqual([0, []]);
  expect((await diagnose({ ssh: limited })).code).toBe(0);
});

test("healthy: the gate of an upgrade passes", async () => {
  const { configFile } = writeConfig(lab, { cluster: { nodeAccess: { ssh: limited } } });
  const flags = ["--for", "healthy", "--nodes", "3", "--timeout", "100s", "--config", configFile];
  expect(await kubemend(lab, ["wait", ...flags])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("3 nodes are Ready, and a whole diagnosis found nothing"),
  });
});

test("healthy: the alerts about etcd and the control plane are checked, and ruled out", async () => {
  const alerts = `etcdMembersDown etcdInsufficientMembers etcdNoLeader etcdHighNumberOfLeaderChanges
    etcdHighNumberOfFailedGRPCRequests etcdHighNumberOfFailedProposals etcdGRPCRequestsSlow etcdHighFsyncDurations
    etcdHighCommitDurations etcdMemberCommunicationSlow etcdDatabaseQuotaLowSpace etcdExcessiveDatabaseGrowth
    etcdDatabaseHighFragmentationRatio KubeAPIDown KubeAPIErrorBudgetBurn KubeAPITerminatedRequests KubeClientErrors
    KubeAggregatedAPIDown KubeClientCertificateExpiration KubeVersionMismatch KubeSchedulerDown KubeControllerManagerDown`;
  await roundTripsAreQuick();
  const own = await server(limited, { cluster: { nodeAccess: { ssh: limited } } });
  const incidents = await incidentsOf(own, ...alerts.split(/\s+/).map((alertname) => ({ alertname })));
  expect(incidents.filter(({ outcome }) => outcome !== "healthy").map(({ summary }) => summary)).toEqual([]);
});

test("certificates: expired ones are renewed over SSH, with approval even where all is approved", async () => {
  const policy = { mode: "auto", playbooks: { "certificate-expired": { autoApprove: true } } };
  const own = await serverThatKnowsHosts({ policy });
  onTestFailed(() => Promise.all(lab.nodes.map((node) => node.sh("kubeadm certs renew all"))));
  onTestFinished(async () => void ((await apiWorks()) && (await settled())));
  const n1 = lab.node("n1");
  await n1.sh(
    "awk '/client-certificate-data/ { print $2 }' /etc/kubernetes/scheduler.conf | base64 -d >/root/scheduler.crt",
  );
  await n1.sh(
    "awk '/client-key-data/ { print $2 }' /etc/kubernetes/scheduler.conf | base64 -d >/root/scheduler.key",
  );
  await redate(n1, "/root/scheduler.crt", -2);
  await n1.sh(
    'sed -i "s|client-certificate-data: .*|client-certificate-data: $(base64 -w0 /root/scheduler.crt)|" /etc/kubernetes/scheduler.conf',
  );
  await Promise.all(lab.nodes.map((node) => redate(node, `${PKI}/apiserver.crt`, -3)));
  await expect.poll(apiWorks).toBe(false);
  const scheduler = await n1.sh("pgrep -x kube-scheduler");

  const withoutSsh = await diagnose({});
  expect.soft([withoutSsh.code, causes(withoutSsh)]).toEqual([1, ["certificate-expired"]]);
  const byHost = await diagnose({ ssh: limited }, "--host", n1.address);
  expect.soft(causes(byHost)).toEqual(["certificate-expired"]);

  await own.start();
  const [waiting] = await incidentsOf(own, { alertname: "KubeAPIDown" });
  expect(waiting.status).toBe("awaiting-approval");
  expect(raised(waiting.findings).map(({ cause }) => cause)).toEqual(["certificate-expired"]);
  expect(waiting.plan.cautions[0]).toContain("could not be checked");
  expect(await apiWorks()).toBe(false);
  await own.approve(waiting);
  console.log((await own.waitFor("repaired", waiting.id)).proof);
  expect(await apiWorks()).toBe(true);
  expect(await n1.sh("pgrep -x kube-scheduler")).not.toBe(scheduler);
});

test("size: a database that grows fast, and is then nearly full", async () => {
  onTestFinished(emptyEtcd);
  let growing = true;
  keepDoing(async () => growing && fill(1), 10_000);
  const causeOf = async (alertname) => (await answer("etcd-large", { alertname })).cause;
  expect.soft(await causeOf("etcdExcessiveDatabaseGrowth")).toBe("etcd-growing");
  growing = false;
  while ((await statuses())[0].dbSize < 0.9 * QUOTA) await fill(1);
  expect.soft(await causeOf("etcdDatabaseQuotaLowSpace")).toBe("etcd-nearly-full");
});

test("space: a full etcd is one fault, and gets no plan while its live keys fill it", async () => {
  onTestFinished(emptyEtcd);
  await fillToQuota();
  const { code, found, plan } = await diagnose({ ssh: root });
  expect([code, plan, found.map(({ cause }) => cause)]).toEqual([1, null, ["etcd-no-space"]]);
  expect.soft(found[0].evidence.join()).toContain("most of it under /registry/junk/");
  expect((await diagnose({}, "--api-only")).found.map(({ cause }) => cause)).toEqual(["etcd-no-space"]);
});

test("space: it is repaired while a writer runs, no acknowledged write is lost, and quorum holds", async () => {
  onTestFinished(emptyEtcd);
  await fillToQuota();
  await etcdctl("del --prefix /registry/junk/");
  const [acknowledged, shortfalls, done] = [[], [], new AbortController()];
  let [tries, looks] = [0, 0];
  async function write() {
    for (; !done.signal.aborted; await sleep(150)) {
      const name = `write-${tries++}`;
      const body = { metadata: { name }, data: { name } };
      await lab.kube.post("/api/v1/namespaces/default/configmaps", body).then(
        () => acknowledged.push(name),
        () => {},
      );
    }
  }
  /** A linearizable read needs a quorum, so one member that answers it shows that there is one. */
  async function watchQuorum() {
    for (; !done.signal.aborted; await sleep(1500), looks++)
      await Promise.any(lab.nodes.map(({ name }) => etcdctl("get --command-timeout 5s nothing", name))).catch(
        () => shortfalls.push(Date.now()),
      );
  }
  const running = Promise.all([write(), watchQuorum()]);
  onTestFinished(() => done.abort());

  const own = await server(root, { policy: { mode: "auto" } });
  /** Approves the plan, and checks its order. */
  async function repair(alertname, cause, last) {
    const [waiting] = await incidentsOf(own, { alertname });
    expect([waiting.status, raised(waiting.findings)[0].cause]).toEqual(["awaiting-approval", cause]);
    expect(waiting.plan.steps.map(({ action }) => action)).toEqual([
      "snapshot-etcd",
      "compact-etcd",
      ...Array(3).fill("defragment-etcd"),
      ...last,
    ]);
    const [leader] = JSON.parse(await etcdctl("endpoint status -w json", waiting.plan.steps[4].node));
    expect(leader.Status.leader).toBe(leader.Status.header.member_id);
    await own.approve(waiting);
    console.log((await own.waitFor("repaired", waiting.id)).summary);
    return waiting;
  }

  const { id, plan } = await repair("etcdDatabaseQuotaLowSpace", "etcd-no-space", ["disarm-etcd"]);
  expect(await etcdctl("alarm list")).toBe("");
  for (const { dbSize } of await statuses()) expect(dbSize).toBeLessThan(QUOTA / 3);
  const file = `/var/lib/kubemend/etcd-snapshots/${id}.db`;
  const holder = lab.node(plan.steps[0].node);
  expect(await holder.sh(`stat -c %a ${file}; stat -c %a $(dirname ${file})`)).toBe("600\n700\n");
  await holder.sh(`lab-etcdctl snapshot restore ${file} --data-dir /tmp/restored; rm -r /tmp/restored`);
  expect((await own.cli("status")).stdout.replace(/\s+/g, " ")).toContain(file);

  // A full etcd acknowledges nothing, so the same steps run once more, on a member that takes the writer's writes.
  await fill(14);
  await dropJunk();
  const before = acknowledged.length;
  await repair("etcdDatabaseHighFragmentationRatio", "etcd-fragmented", []);
  done.abort();
  await running;
  console.log({ tries, acknowledged: acknowledged.length, before, looks, shortfalls });
  expect(acknowledged.length).toBeGreaterThan(before);
  const stored = new Set(
    (await lab.kube.list("/api/v1/namespaces/default/configmaps")).map(({ data }) => data?.name),
  );
  expect([acknowledged.filter((name) => !stored.has(name)), shortfalls]).toEqual([[], []]);
}, 600_000);

test("soon: a certificate that ends in three days is named by file and holder", async () => {
  onTestFinished(() => lab.node("n2").sh("kubeadm certs renew apiserver-kubelet-client"));
  await redate(lab.node("n2"), `${PKI}/apiserver-kubelet-client.crt`, 3);
  expect(
    await answer("certificate-expiring", { alertname: "KubeClientCertificateExpiration" }),
  ).toMatchObject({
    cause: "certificate-expiring",
    summary: expect.stringContaining(
      `of kube-apiserver in ${PKI}/apiserver-kubelet-client.crt on n2 expires in 2d`,
    ),
  });
});

test("client: a certificate that ends in three days is seen in the API servers' metrics", async () => {
  const { certFile, keyFile } = await lab.ca.issue({ subject: "/CN=pipeline", days: 3 });
  keepDoing(() =>
    run(["curl", "-sk", "--cert", certFile, "--key", keyFile, `https://${lab.address}:6443/version`]),
  );
  expect(
    await answer("certificate-expiring", { alertname: "KubeClientCertificateExpiration" }),
  ).toMatchObject({
    cause: "client-certificate-expiring",
  });
});

test("firewall: firewalld's defaults are named from the host alone", async () => {
  const node = lab.node("n2");
  onTestFinished(() => node.systemctl("stop", "firewalld").then(settled));
  await node.systemctl("start", "firewalld");
  await node.sh("firewall-cmd --state");
  const result = await diagnose({ ssh: limited }, "--host", node.address);
  expect([result.code, causes(result)]).toEqual([1, ["api-server-firewalled"]]);
});

test("pods: static pods that crash, are missing or have a broken manifest are each named", async () => {
  const edits: Parameters<typeof editManifests> = [
    ["n1", "kube-scheduler", "sed -i s/--leader-elect=/--leader-elcet=/"],
    ["n2", "kube-controller-manager", "sed -i 's/^  containers:/ containers: [/'"],
    ["n2", "kube-scheduler", "rm"],
  ];
  await editManifests(...edits);
  await until("the kubelets to notice", async () => {
    const [crashing, ...gone] = await Promise.all(edits.map(([node, part]) => mirror(`${part}-${node}`)));
    const isEdited = crashing?.spec.containers[0].command.join().includes("elcet");
    return isEdited && crashing.status.containerStatuses?.[0].restartCount > 1 && !gone.some(Boolean);
  });
  const { code, found } = await diagnose({});
  expect([code, causes({ found }).sort()]).toEqual([
    1,
    ["controller-manager-down", "scheduler-down", "scheduler-down"],
  ]);
  expect(found.map(({ summary }) => summary).sort()).toEqual([
    expect.stringMatching(/^kube-controller-manager on n2 has a broken manifest, .* not valid YAML at line/),
    expect.stringMatching(/^kube-scheduler on n1 keeps exiting: .*leader-elcet/),
    expect.stringMatching(/^kube-scheduler on n2 is missing/),
  ]);
});

test("aggregated: an aggregated API with no server is down", async () => {
  await lab.kube.create({
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "v1.lab.example.com" },
    spec: {
      group: "lab.example.com",
      version: "v1",
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
      service: { namespace: "default", name: "gone" },
    },
  });
  onTestFinished(() => lab.kube.delete("/apis/apiregistration.k8s.io/v1/apiservices/v1.lab.example.com"));
  await until(
    "the API server's verdict",
    async () =>
      (await lab.kube.get("/apis/apiregistration.k8s.io/v1/apiservices/v1.lab.example.com")).status
        .conditions,
  );
  expect(await answer("aggregated-api-down", { alertname: "KubeAggregatedAPIDown" })).toMatchObject({
    cause: "aggregated-api-down",
    subject: { name: "gone" },
  });
});

test("webhook: one that blocks the CNI's pods is a deadlock, and its 500s burn the error budget", async () => {
  onTestFinished(async () => {
    await lab.kube.delete("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/policy");
    await lab.kubectl("-n", "kube-system", "rollout", "restart", "daemonset/calico-node");
    await rolledOut(lab, "calico-node");
  });
  const tryPod = await blockPods(lab);
  await lab.kubectl(..."-n kube-system delete pods -l k8s-app=calico-node --force".split(" "));
  await until("a refusal", async () =>
    (await lab.kube.list("/api/v1/namespaces/kube-system/events?fieldSelector=reason=FailedCreate")).some(
      ({ message }) => message.includes("webhook"),
    ),
  );
  const set = () => lab.kube.get("/apis/apps/v1/namespaces/kube-system/daemonsets/calico-node");
  await until("the DaemonSet to count no pod", async () => (await set()).status.currentNumberScheduled === 0);
  const result = await diagnose({});
  expect.soft([result.code, causes(result)]).toEqual([1, ["webhook-deadlock"]]);

  keepDoing(tryPod);
  expect(await answer("api-server-errors", { alertname: "KubeAPIErrorBudgetBurn" })).toMatchObject({
    cause: "api-server-errors",
    summary: expect.stringContaining("500 for POST pods"),
  });
});

test("overload: an API server that turns requests away", async () => {
  const flowControl = { apiVersion: "flowcontrol.apiserver.k8s.io/v1", metadata: { name: "narrow" } };
  const limit = { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: "Reject" } };
  onTestFinished(() => lab.kubectl("delete", "flowschema,prioritylevelconfiguration", "narrow"));
  await lab.kube.create({
    ...flowControl,
    kind: "PriorityLevelConfiguration",
    spec: { type: "Limited", limited: limit },
  });
  const rule = {
    subjects: [{ kind: "User", user: { name: "greedy" } }],
    nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
  };
  await lab.kube.create({
    ...flowControl,
    kind: "FlowSchema",
    spec: { priorityLevelConfiguration: { name: "narrow" }, matchingPrecedence: 100, rules: [rule] },
  });
  const { certFile, keyFile } = await lab.ca.issue({ subject: "/CN=greedy" });
  const url = `https://${lab.node("n1").address}:6443/openapi/v3/apis/apps/v1?n=[1-20]`;
  keepDoing(() => run(["curl", "-skZ", "--cert", certFile, "--key", keyFile, url]), 1000);
  expect(await answer("api-server-errors", { alertname: "KubeAPITerminatedRequests" })).toMatchObject({
    cause: "api-server-overloaded",
    summary: expect.stringContaining("turned away"),
  });
});

test("address: a shared address that leads to no API server", async () => {
  const own = await serverThatKnowsHosts();
  onTestFinished(() => sh("nft delete table ip balancer").then(settled));
  await sh(`nft -f - <<RULES
    table ip balancer { chain input { type filter hook input priority 0; tcp dport 6443 reject with tcp reset; }; }
RULES`);
  await own.start();
  const [{ findings }] = await incidentsOf(own, { alertname: "KubeAPIDown" });
  expect(raised(findings)).toMatchObject([{ cause: "api-address-down" }]);
});

test("requests: an etcd member that fails them", async () => {
  keepDoing(() => etcdctl("user delete nobody", "n2"));
  expect(await answer("etcd-slow", { alertname: "etcdHighNumberOfFailedGRPCRequests" })).toMatchObject({
    cause: "etcd-requests-failing",
    subject: { name: "n2" },
  });
});

test("requests: an etcd member that is slow to answer them", async () => {
  const txn = (line) =>
    `{ echo; for k in $(seq 120); do echo ${line}; done; echo; echo; } | ${ETCDCTL} txn >/dev/null`;
  onTestFinished(dropJunk);
  await lab.node("n2").sh(`for i in $(seq 15); do ${txn("put /registry/junk/$i-$k $k")}; done`);
  // To sort the keys, etcd must read them all.
  const sortAll = txn("get --prefix /registry --sort-by=VALUE --order=DESCEND --limit=1");
  keepDoing(() => lab.node("n2").sh(sortAll), 1500);
  expect(await answer("etcd-slow", { alertname: "etcdGRPCRequestsSlow" })).toMatchObject({
    cause: "etcd-requests-slow",
    subject: { name: "n2" },
  });
});

test("peers: a saturated link makes the members slow to reach each other", async () => {
  const { port, address } = lab.node("n3");
  await sh(`tc qdisc add dev ${port} root tbf rate 4mbit burst 64kb limit 4mb`);
  // 150 packets are always on their way, and take 400 ms to pass.
  const flood = daemon("flood", [..."ping -qf -l 150 -s 1400 -S 1000000".split(" "), address]);
  onTestFinished(() => flood.stop().then(() => sh(`tc qdisc del dev ${port} root`)));
  await until("etcd to find them slow", async () => (await nextRoundTrips("n3")).slow > 1);
  expect(await answer("etcd-slow", { alertname: "etcdMemberCommunicationSlow" })).toMatchObject({
    cause: "etcd-slow-peers",
    summary: expect.stringContaining("n3"),
  });
});

test("disk: a slow one is named with its member", async () => {
  const node = lab.node("n3");
  const pid = (await node.sh("pgrep -x etcd")).trim();
  // The lab's hosts have no strace, so it comes from outside and joins only their processes.
  const [, , init] = node.inside([]);
  const slow = daemon("strace", [
    ...["nsenter", "-t", init, "-p", "--", "unshare", "--mount-proc"],
    ...`strace -f -o /dev/null -e trace=fdatasync -e inject=fdatasync:delay_enter=600000 -p ${pid}`.split(
      " ",
    ),
  ]);
  await slow.ready(() => slow.log().includes("attached"));
  onTestFinished(async () => {
    await node.sh(`kill $(awk '/^TracerPid/ && $2 { print $2 }' /proc/${pid}/status)`);
    await slow.exited;
  });
  expect(await answer("etcd-slow", { alertname: "etcdHighFsyncDurations" })).toMatchObject({
    cause: "etcd-slow-disk",
    subject: { name: "n3" },
  });
});

test("leader: one that keeps changing", async () => {
  await roundTripsAreQuick();
  const endpoints = `--endpoints ${lab.nodes.map(({ address }) => `https://${address}:2379`)}`;
  for (let turn = 0; turn < 4; turn++) {
    const rows = (await etcdctl("endpoint status --cluster"))
      .trim()
      .split("\n")
      .map((row) => row.split(", "));
    await etcdctl(`${endpoints} move-leader ${rows.find((row) => row[4] === "false")[1]}`);
  }
  expect(await answer("etcd-slow", { alertname: "etcdHighNumberOfLeaderChanges" })).toMatchObject({
    cause: "etcd-leader-changes",
  });
});

test("server: one API server of three that crashes is one fault, with its line", async () => {
  await editManifests(["n3", "kube-apiserver", "sed -i s/--allow-privileged/--allow-privilegde/"]);
  await crashed("n3", "privilegde");
  expect((await diagnose({ ssh: limited })).found).toMatchObject([
    {
      cause: "api-server-down",
      subject: { name: "n3" },
      error: { line: expect.stringContaining("allow-privilegde") },
    },
  ]);
});

test("members: one that crashes is one fault, with its line, and a second loses the quorum", async () => {
  const own = await serverThatKnowsHosts();
  await editManifests(["n3", "etcd", "sed -i s/--snapshot-count/--snapshot-cuont/"], ["n2", "etcd", ":"]);
  await crashed("n3", "snapshot-cuont");
  expect.soft((await diagnose({ ssh: limited })).found).toMatchObject([
    {
      cause: "etcd-member-down",
      subject: { name: "n3" },
      error: { line: expect.stringContaining("snapshot-cuont") },
    },
  ]);

  await lab.node("n2").sh(`rm ${MANIFESTS}/etcd.yaml`);
  await until("the member on n2 to end", () => lab.node("n2").sh("! pgrep -x etcd && echo gone"));
  await expect.poll(apiWorks).toBe(false);
  await own.start();
  const [{ status, findings }] = await incidentsOf(own, { alertname: "etcdInsufficientMembers" });
  expect([status, raised(findings)]).toMatchObject([
    "escalated",
    [{ cause: "etcd-quorum-lost", summary: expect.stringContaining("n2 and n3") }],
  ]);
  expect(findings[0].evidence.join()).toMatch(
    /etcd on n2 is missing.*etcd on n3 keeps exiting.*snapshot-cuont/,
  );
}, 600_000);

test("units: stopped kubelets that took every API server down are started over SSH, with approval", async () => {
  const own = await serverThatKnowsHosts({ policy: { mode: "auto" } });
  const onAll = (script) => Promise.all(lab.nodes.map((node) => node.sh(script)));
  onTestFinished(() => onAll("systemctl start kubelet").then(settled));
  await onAll("systemctl stop kubelet; kill -KILL $(pgrep -x kube-apiserver)");
  expect(await apiWorks()).toBe(false);
  await own.start();
  const [waiting] = await incidentsOf(own, { alertname: "KubeAPIDown" });
  expect([waiting.status, await apiWorks()]).toEqual(["awaiting-approval", false]);
  expect(waiting.plan.cautions[0]).toContain("could not be checked");
  await own.approve(waiting);
  console.log((await own.waitFor("repaired", waiting.id)).summary);
  await expect.poll(apiWorks).toBe(true);
});

test("skew: a kubelet that is ahead of the API servers, and one that an upgrade has yet to reach", async () => {
  // The lab has one release, so a copy of the real kubelet with another version in it stands in for the others.
  const node = lab.node("n2");
  const version = (await node.sh("kubelet --version")).trim().split(" ")[1];
  await node.sh("cp /usr/bin/kubelet /root");
  async function restartAhead(minors) {
    const wanted = version.replace(/\d+(?=\.\d+$)/, (minor) => String(Number(minor) + minors));
    await node.sh(`cd /usr/bin; rm kubelet
      LC_ALL=C sed 's/${version.replaceAll(".", "\\.")}/${wanted}/g' /root/kubelet >kubelet
      chmod +x kubelet; systemctl restart kubelet`);
    const reported = async () => (await lab.kube.get("/api/v1/nodes/n2")).status.nodeInfo.kubeletVersion;
    await until(`the kubelet to be ${wanted}`, async () => (await reported()) === wanted, 60_000);
    await settled();
  }
  onTestFinished(() => restartAhead(0));
  await restartAhead(1);
  expect((await diagnose({}, "--api-only")).found).toMatchObject([
    { cause: "version-skew", summary: expect.stringMatching(/kubelet 1\.\d+ on n2/) },
  ]);

  await restartAhead(-1);
  expect(await answer("version-skew", { alertname: "KubeVersionMismatch" })).toMatchObject({
    cause: "versions-differ",
    summary: expect.stringMatching(/has yet to reach kubelet 1\.\d+ on n2$/),
  });
});

test("corrupt: etcd's other alarm is named, and gets no plan", async () => {
  const own = await serverThatKnowsHosts();
  onTestFinished(() => etcdctl("alarm disarm").then(settled));
  // The data is sound. The alarm is raised by hand, and etcd then refuses requests as it would.
  const member = /"member_id":(\d+)/.exec(await etcdctl("endpoint status -w json", "n2"))[1];
  await lab.node("n1").sh(`cd ${PKI}/etcd; curl -sSf --cacert ca.crt --cert peer.crt --key peer.key \
    -d '{"action":"ACTIVATE","alarm":"CORRUPT","memberID":"${member}"}' https://127.0.0.1:2379/v3/maintenance/alarm`);
  await expect
    .poll(() =>
      lab.kube
        .post("/api/v1/namespaces/default/configmaps", { metadata: { generateName: "probe-" } })
        .catch(String),
    )
    .toContain("Error");
  await own.start();
  const [{ findings, plan }] = await incidentsOf(own, { alertname: "KubeAPIErrorBudgetBurn" });
  expect([plan, raised(findings)]).toMatchObject([null, [{ cause: "etcd-corrupt" }]]);
});
