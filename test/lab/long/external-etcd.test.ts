import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { asking, raised } from "../harness/asking.ts";
import { deployed } from "../harness/daemon-set.ts";
import { startKubeadmLab } from "../harness/kubeadm.ts";
import { sh, until } from "../harness/process.ts";
import { sandbox } from "../harness/sandbox.ts";
import { sshAccess } from "../harness/sshd.ts";
import { installFlannel } from "../stand-ins/flannel.ts";

// Three real etcd members that systemd runs on hosts of their own, under a kubeadm cluster. Their unit and
// /etc/etcd.env are a STAND-IN for Kubespray's, and Flannel is one too.
const SSL = "/etc/ssl/etcd/ssl";
const ADDRESSES = ["198.18.0.101", "198.18.0.102", "198.18.0.103"];
const QUOTA = 16 * 2 ** 20;
const ETCDCTL = `etcdctl --command-timeout 60s --cacert ${SSL}/ca.pem --cert ${SSL}/own.pem --key ${SSL}/own-key.pem`;
const UNIT = `[Service]
Type=notify
EnvironmentFile=/etc/etcd.env
ExecStart=/usr/local/bin/etcd
Restart=always
RestartSec=10s
`;

let lab, hosts, ssh, diagnose, server, incidentsOf;

async function giveCertificate(host) {
  const names = [`IP:${host.address}`, "IP:127.0.0.1"];
  const { certFile, keyFile } = await lab.ca.issue({ subject: `/CN=etcd-${host.name}`, names });
  await host.sh(
    `mkdir -p ${SSL}; cd ${SSL}; cp ${lab.ca.certFile} ca.pem; cp ${certFile} own.pem; cp ${keyFile} own-key.pem`,
  );
}

async function startMember(host) {
  const tls = (kind) => ({
    [`${kind}TRUSTED_CA_FILE`]: `${SSL}/ca.pem`,
    [`${kind}CERT_FILE`]: `${SSL}/own.pem`,
    [`${kind}KEY_FILE`]: `${SSL}/own-key.pem`,
    [`${kind}CLIENT_CERT_AUTH`]: true,
  });
  const settings = {
    NAME: host.name,
    DATA_DIR: "/var/lib/etcd",
    ADVERTISE_CLIENT_URLS: `https://${host.address}:2379`,
    LISTEN_CLIENT_URLS: `https://${host.address}:2379,https://127.0.0.1:2379`,
    INITIAL_ADVERTISE_PEER_URLS: `https://${host.address}:2380`,
    LISTEN_PEER_URLS: `https://${host.address}:2380`,
    INITIAL_CLUSTER: hosts.map(({ name, address }) => `${name}=https://${address}:2380`),
    ELECTION_TIMEOUT: 5000,
    HEARTBEAT_INTERVAL: 250,
    QUOTA_BACKEND_BYTES: QUOTA,
    ...tls(""),
    ...tls("PEER_"),
  };
  const lines = Object.entries(settings).map(([key, value]) => `ETCD_${key}=${value}\n`);
  await giveCertificate(host);
  await host.write("/etc/etcd.env", lines.join(""));
  await host.write("/etc/systemd/system/etcd.service", UNIT);
  await host.sh(`cp ${join(sandbox.root, "etcd/etcd")} /usr/local/bin; systemctl start etcd`);
}

beforeAll(async () => {
  const endpoints = ADDRESSES.map((address) => `https://${address}:2379`);
  const files = { caFile: `${SSL}/ca.pem`, certFile: `${SSL}/own.pem`, keyFile: `${SSL}/own-key.pem` };
  lab = await startKubeadmLab({ nodes: 0, externalEtcd: { endpoints, ...files }, prepare: giveCertificate });
  hosts = await Promise.all(
    ADDRESSES.map((address, index) => lab.addHost(`etcd${index + 1}`, { cidr: `${address}/24` })),
  );
  await Promise.all(hosts.map(startMember));
  await Promise.all([lab.addNode(), lab.addNode()]);
  const access = await sshAccess(lab);
  await Promise.all([installFlannel(lab), ...[...hosts, ...lab.nodes].map((host) => access.serveOn(host))]);
  await deployed(lab, "coredns");
  ssh = access.config;
  const ask = asking(lab, ssh);
  ({ diagnose, incidentsOf } = ask);
  server = () => ask.server(ssh, { cluster: { nodeAccess: { ssh } }, policy: { mode: "auto" } });
}, 600_000);
afterAll(() => lab?.stop());

const takesWrites = () =>
  lab
    .kubectl("annotate", "--overwrite", "--request-timeout=5s", "namespace/default", `at=${Date.now()}`)
    .then(
      () => true,
      () => false,
    );
const serves = (host) =>
  host.attempt(["sh", "-c", `${ETCDCTL} --command-timeout 3s get nothing`]).then(({ code }) => code === 0);

async function fillEtcd(key: string) {
  await hosts[0].sh(`
    key=0
    while name=${key}; head -c 20000 /dev/zero | tr '\\0' x | ${ETCDCTL} put "$name" >/dev/null 2>&1; do :; done
    ${ETCDCTL} alarm list | grep NOSPACE`);
  expect(await takesWrites()).toBe(false);
}

/** The alert leads to this cause alone, and the approved plan ends it. */
async function repair(own, alertname: string, cause: string, afterSteps = async () => {}) {
  const [waiting] = await incidentsOf(own, { alertname });
  expect([waiting.status, raised(waiting.findings)]).toMatchObject(["awaiting-approval", [{ cause }]]);
  await own.approve(waiting);
  await afterSteps();
  await own.waitFor("repaired", waiting.id);
  return waiting.plan.steps;
}

test("healthy: the members are found from the API server's flags, and from one of their hosts", async () => {
  const [{ outcome, findings }] = await incidentsOf(await server(), { alertname: "etcdMembersDown" });
  expect([outcome, findings.find(({ playbook }) => playbook === "etcd-down").summary]).toEqual([
    "healthy",
    "etcd has a leader and all of its 3 members",
  ]);
  expect((await diagnose({ ssh }, "--host", ADDRESSES[0])).code).toBe(0);
  for (const playbook of ["etcd-down", "etcd-no-space", "certificate-expired"])
    expect(await diagnose({ ssh }, "--playbook", playbook)).toMatchObject({
      code: 0,
      findings: [{ verdict: "healthy" }],
    });
  const { code, findings: unasked } = await diagnose({ ssh });
  expect([code, unasked.flatMap(({ warnings = [] }) => warnings).join()]).toEqual([
    0,
    expect.stringContaining("etcd has no pods"),
  ]);
});

test("a member that cannot start is named with its line, and gets no plan", async () => {
  const [, , host] = hosts;
  const restartWith = (script) => host.sh(`${script}; systemctl restart --no-block etcd`);
  onTestFinished(async () => {
    await restartWith(`mv /root/own-key.pem ${SSL}`);
    await until("the member", () => serves(host));
  });
  await restartWith(`mv ${SSL}/own-key.pem /root`);
  await until(
    "it to fail again",
    async () => Number(await host.systemctl("show", "-P", "NRestarts", "etcd")) > 0,
  );
  const [{ findings, plan }] = await incidentsOf(await server(), { alertname: "etcdMembersDown" });
  expect([plan, raised(findings)]).toMatchObject([
    null,
    [
      {
        cause: "etcd-member-down",
        subject: { name: host.address },
        error: { line: expect.stringContaining("own-key.pem") },
      },
    ],
  ]);
});

test("a member that hangs is named, although its peers are still connected to it", async () => {
  const [, , host] = hosts;
  onTestFinished(() => host.sh("pkill -CONT -x etcd").then(() => until("the member", () => serves(host))));
  await host.sh("pkill -STOP -x etcd");
  for (const flags of [
    ["--host", ADDRESSES[0]],
    ["--playbook", "etcd-down"],
  ]) {
    const { code, found } = await diagnose({ ssh }, ...flags);
    expect([code, found]).toMatchObject([
      1,
      [{ cause: "etcd-member-down", subject: { name: host.address } }],
    ]);
  }
});

test("a stopped member is started, with approval", async () => {
  const [, host] = hosts;
  await host.systemctl("stop", "etcd");
  expect(await serves(host)).toBe(false);
  const steps = await repair(await server(), "etcdMembersDown", "etcd-member-down");
  expect([steps, await serves(host)]).toMatchObject([[{ node: host.address }], true]);
});

test("a full etcd is repaired, and takes writes again", async () => {
  await fillEtcd("/junk");
  await repair(await server(), "etcdDatabaseQuotaLowSpace", "etcd-no-space");
  expect(await takesWrites()).toBe(true);
});

test("where live keys fill it, the commands for a person work on its hosts", async () => {
  await fillEtcd("/junk/$((key += 1))");
  const [{ findings, plan }] = await incidentsOf(await server(), { alertname: "etcdDatabaseQuotaLowSpace" });
  const [{ cause, instructions }] = findings;
  expect([cause, plan]).toEqual(["etcd-no-space", null]);
  const define = instructions.find((line) => line.includes("/etc/etcd.env;"));
  const [compact, defragment, disarm] = instructions.filter((line) =>
    /^etcdctl (compact|defrag|alarm)/.test(line),
  );
  await hosts[0].sh([define, "etcdctl del --prefix /junk", compact].join("\n"));
  for (const host of hosts) await host.sh([define, defragment].join("\n"));
  await hosts[0].sh([define, disarm].join("\n"));
  await expect.poll(takesWrites).toBe(true);
});

test("two stopped members lose the quorum, and are started with approval while the API server hangs", async () => {
  const own = await server();
  // Any diagnosis leaves the control plane's addresses in the store.
  await incidentsOf(own, { alertname: "KubeVersionMismatch" });
  await Promise.all(hosts.slice(1).map((host) => host.systemctl("stop", "etcd")));
  expect(await takesWrites()).toBe(false);
  // Its kubelet would end it after a while, and a refused connection costs no time-out. So it is kept silent.
  await sh(
    "nft 'table ip silent { chain out { type filter hook output priority 0; tcp dport 6443 drop; }; }'",
  );
  await repair(own, "etcdInsufficientMembers", "etcd-quorum-lost", async () => {
    await until("the members", async () => (await Promise.all(hosts.map(serves))).every(Boolean));
    await sh("nft delete table ip silent");
  });
  await expect.poll(takesWrites).toBe(true);
}, 600_000);
