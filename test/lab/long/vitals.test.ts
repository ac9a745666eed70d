import { afterAll, beforeAll, describe, test } from "vitest";
import { catalogue } from "../../../functions/playbooks/catalogue.ts";
import { refuseNew } from "../harness/admission.ts";
import { toolboxImage } from "../harness/image.ts";
import { condition, isReady } from "../harness/kube.ts";
import { kubemend, serve, writeConfig } from "../harness/kubemend.ts";
import { until } from "../harness/process.ts";
import { nodeFaults, nodeLabConfig, produce, startNodeLab } from "../node-faults.ts";

// One kubeadm cluster, with the cases spread over its nodes. The hosts share this machine's kernel, so its
// machine-wide figures are STAND-INS: files that are bound over /proc on one node. So is a bond, over /sys.

const OWN = ["node-vitals", "node-conditions", "node-exhausted", "disk-pressure", "pod-platform"];

const BIND = `mkdir -p /run/figures; cd /run/figures
bind() { mount --bind "$(basename "$1")" "$1"; }`;
const CALM = `${BIND}
printf 'MemTotal: 8000000 kB\\nMemFree: 6000000 kB\\nMemAvailable: 6000000 kB\\n' >meminfo; grep -v ^Mem /proc/meminfo >>meminfo
echo '0.10 0.10 0.10 1/900 99' >loadavg; echo '1000 0 100000' >file-nr; echo 32768 >pid_max; echo 0 >busy
cp /proc/stat /proc/vmstat /proc/diskstats .; grep -v '^cpu ' stat >rest
for file in meminfo loadavg stat vmstat diskstats sys/fs/file-nr sys/kernel/pid_max; do bind /proc/$file; done`;
const COUNT = `cd /run/figures; work=1000000; idle=1000000
while sleep 0.5; do
  read busy <busy; work=$((work + busy * 1000)); idle=$((idle + 10))
  { echo "cpu  $work 0 0 $idle 0 0 0 0 0 0"; cat rest; } 1<>stat
  echo "pgmajfault $work" 1<>vmstat
  echo "8 0 sda 1 0 0 0 1 0 0 0 0 0 $((work * 10))" 1<>diskstats
done`;

/** The kernel has no bonding driver, so this lays that driver's files over a veth device's. */
const BOND = `ip link add bond0 type veth peer name spare0; mkdir /run/bond; cd /run/bond
for file in address mtu; do cat /sys/class/net/bond0/$file >$file; done
for link in eth7 eth8; do mkdir -p lower_$link/bonding_slave; echo up >lower_$link/bonding_slave/mii_status; done
mount --bind /run/bond /sys/class/net/bond0`;

/** VXLAN counts a receive error for a congestion mark on a packet whose payload cannot take one. */
const FAULTY_PACKET = `import socket
out = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
out.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 3)
out.sendto(bytes.fromhex("0800000000000900 ffffffffffff 020000000001 0800 45" + "00" * 45), ("127.0.0.1", 4799))`;

const SICKEN = `cd /run/figures
sed 's/^MemAvailable: 6000000/MemAvailable: 0400000/' meminfo >new; cat new 1<>meminfo
echo '900.0 0.10 0.10 1/900 99' >loadavg; echo '80000 0 100000' >file-nr; echo 1 >busy
mkdir -p /mnt/data/dumps /mnt/many/spool; head -c 9900K /dev/zero >/mnt/data/dumps/core
cd /mnt/many/spool; seq 980 | xargs touch
systemd-run --unit backup sh -c 'echo "no tape in the drive" >&2; exit 3'
systemd-run --unit agent -p Restart=always -p RestartSec=2 -p StartLimitIntervalSec=0 sh -c 'echo "bad licence" >&2; exit 1'
systemd-run --unit flapper sh -c 'while sleep 0.4; do ip link set peer0 down; sleep 0.4; ip link set peer0 up; done'
ip route add unreachable 198.18.250.1; ip addr add 198.18.251.1/24 dev lossy0; ping -c 1 -W 1 198.18.251.2 || true
python3 -c '${FAULTY_PACKET}'
echo down >/run/bond/lower_eth8/bonding_slave/mii_status
echo 'not a metric' >/run/textfiles/bad.prom`;

/** The alert's further labels, its cause, and words of the finding. */
const ON_HOST = {
  NodeFilesystemAlmostOutOfSpace: [
    { mountpoint: "/mnt/data" },
    "filesystem-full",
    "/mnt/data/dumps/core holds",
  ],
  NodeFilesystemAlmostOutOfFiles: [
    { mountpoint: "/mnt/many" },
    "inodes-full",
    "/mnt/many/spool holds 981 inodes",
  ],
  NodeMemoryHighUtilization: [{}, "memory-high", "in kubelet.service"],
  NodeMemoryMajorPagesFaults: [{}, "memory-thrashing", "major page faults"],
  NodeCPUHighUsage: [{}, "cpu-high", "of a CPU"],
  NodeSystemSaturation: [{}, "load-high", "load of 900"],
  NodeDiskIOSaturation: [{ device: "sda" }, "disk-saturated", "sda"],
  NodeFileDescriptorLimit: [{}, "descriptors-high", "files open"],
  NodeNetworkTransmitErrs: [{ device: "lossy0" }, "nic-transmit-errors", "lossy0"],
  NodeNetworkReceiveErrs: [{ device: "lossy0" }, "nic-receive-errors", "lossy0"],
  NodeBondingDegraded: [{ master: "bond0" }, "bond-degraded", "lacks eth8"],
  NodeNetworkInterfaceFlapping: [{ device: "flap0" }, "nic-flapping", "flap0"],
  NodeSystemdServiceFailed: [{ name: "backup.service" }, "unit-failed", "no tape in the drive"],
  NodeSystemdServiceCrashlooping: [{ name: "agent.service" }, "unit-crash-looping", "bad licence"],
  NodeTextFileCollectorScrapeError: [{}, "textfile-unreadable", "text files"],
  KubeletClientCertificateExpiration: [{}, "kubelet-cert-expiring", "kubelet-client-current.pem"],
  KubeletServerCertificateExpiration: [{}, "serving-cert-expiring", "kubelet.crt"],
};

let world, lab, server, configFile, sick, crowded;
const nodeObject = (name) => lab.kube.get(`/api/v1/nodes/${name}`);
const reports = (name, type, status = "True") =>
  until(
    `${type} to be ${status} on ${name}`,
    async () => condition(await nodeObject(name), type).status === status,
  );
const createPod = (name, nodeName, script, volumes = []) =>
  lab.kube.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: "default" },
    spec: {
      nodeName,
      volumes,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      containers: [
        {
          name: "main",
          image: toolboxImage,
          command: ["sh", "-c", script],
          volumeMounts: volumes.map(({ name }) => ({ name, mountPath: "/data" })),
        },
      ],
    },
  });

beforeAll(async () => {
  world = await startNodeLab();
  lab = world.lab;
  const others = Object.values(catalogue)
    .flat()
    .filter(({ name }) => !OWN.includes(name));
  const playbooks = Object.fromEntries(others.map(({ name }) => [name, { enabled: false }]));
  const { cluster } = nodeLabConfig(world);
  server = await serve(lab, { cluster, policy: { playbooks } });
  ({ configFile } = writeConfig(lab, { cluster }));
}, 600_000);
afterAll(() => lab?.stop());

async function addNodesAndPods() {
  await createPod("stranded", "n2", "sleep 900");
  await createPod("crashing", "n1", "echo 'cannot read settings.ini'; exit 7");
  await createPod("unmounted", "n1", "sleep 900", [{ name: "data", csi: { driver: "absent.example.com" } }]);
  const evictionHard = { "pid.available": "10%", "nodefs.inodesFree": "5%" };
  [sick, crowded] = await Promise.all([
    lab.addNode({ name: "sick", kubeletConfig: { evictionHard, evictionPressureTransitionPeriod: "1s" } }),
    lab.addNode({ name: "crowded", kubeletConfig: { maxPods: 2 } }),
    produce(world, [nodeFaults["a journal that fills the disk"]]),
  ]);
  await sick.sh(`${CALM}
    mount --mkdir -t tmpfs -o size=10M data /mnt/data; mount --mkdir -t tmpfs -o nr_inodes=1000 many /mnt/many
    ip link add flap0 up type veth peer name peer0; ip link set peer0 up
    ip link add lossy0 up type vxlan id 9 remote 198.18.250.1 dstport 4799
    mkdir /run/textfiles
    ${BOND}`);
  await sick.startUnit("figures", ["sh", "-c", COUNT]);
  await sick.startUnit("exporter", [
    "prometheus-node-exporter",
    "--collector.textfile.directory=/run/textfiles",
  ]);
}

let serial = 0;
/** For each alert, its cause, or else its outcome or reason, and all that was said. */
async function answers(...alerts) {
  const round = String(++serial);
  await server.alert(...alerts.map((labels) => ({ ...labels, round, severity: "warning" })));
  return until("the answers", async () => {
    const { items } = (await server.request("GET", "/api/v1/signals?limit=500")).body;
    const found = {};
    for (const { name, incidentId, reason } of items.filter(({ labels }) => labels.round === round)) {
      if (!incidentId && !reason) return undefined;
      const { status, outcome, summary, findings = [] } = incidentId ? await server.incident(incidentId) : {};
      // An alert that has just led to no fault waits before it is looked at again.
      const resting = status === "deferred" && findings.length === 0;
      if (status === "diagnosing" || resting || outcome === "merged") return undefined;
      const said = [reason, summary, findings[0]?.evidence].flat().filter(Boolean).join(" ");
      found[name] = `${outcome ?? findings[0]?.cause ?? status ?? "no incident"}: ${said}`;
    }
    if (Object.keys(found).length < alerts.length) return undefined;
    console.log(found);
    return found;
  });
}
const answer = async (alertname, node, labels = {}) =>
  (await answers({ alertname, node, ...labels }))[alertname];
const hostAlerts = Object.entries(ON_HOST).map(([alertname, [labels]]) => ({
  alertname,
  node: "sick",
  ...labels,
}));

async function diagnose(...flags) {
  const { code, json } = await kubemend(lab, ["diagnose", "--config", configFile, "--json", ...flags]);
  const { findings, plan, log } = json();
  const raised = findings.filter(({ verdict }) => verdict === "fault" || verdict === "unsure");
  const said = raised.map(
    ({ cause, explainedBy, summary, evidence = [] }) =>
      `${cause}${explainedBy ? ` (by ${explainedBy})` : ""}: ${summary}. ${evidence.join(" ")}`,
  );
  console.log(flags.join(" "), code, said, plan?.cautions);
  return { code, findings, plan, log, said: said.join("\n") };
}

test("the real BIRD has no peers, as when the mesh is turned off too soon", async ({ expect }) => {
  for (const node of lab.nodes) {
    await node.write("/etc/bird.conf", `router id ${node.address}; protocol device {}`);
    await node.sh("mkdir -p /var/run/calico");
    await node.startUnit("bird", ["bird", "-f", "-c", "/etc/bird.conf", "-s", "/var/run/calico/bird.ctl"]);
  }
  await world.calico.setEncapsulation("none");
  try {
    const { code, said, plan } = await diagnose("--playbook", "bgp-down");
    expect([code, said, plan]).toEqual([1, expect.stringMatching(/^bgp-no-peers: .*n1 and n2/), null]);
  } finally {
    await world.calico.setEncapsulation("vxlan");
  }
});

describe("with more nodes, each sick in its own ways", () => {
  beforeAll(addNodesAndPods, 600_000);

  test.concurrent("alerts about a node's resources are absent, and then found", async ({ expect }) => {
    const quiet = [
      "KubeletPlegDurationHigh",
      "KubeletTooManyPods",
      "KubeletInstanceUnreachable",
      "KubeNodeEviction",
      "KubeletClientCertificateRenewalErrors",
      "KubeletServerCertificateRenewalErrors",
      "KubeletPodStartUpLatencyHigh",
      "KubeNodePressure",
    ];
    const absent = await answers(...hostAlerts, ...quiet.map((alertname) => ({ alertname, node: "sick" })));
    for (const [name, said] of Object.entries(absent)) expect.soft(said, name).toMatch(/^healthy/);

    await sick.sh(SICKEN);
    await sick.issueClientCertificate(3);
    await sick.sh(
      "cd /var/lib/kubelet/pki; sed -n '/BEGIN CERT/,/END CERT/p' kubelet-client-current.pem >kubelet.crt",
    );
    await until(
      "three restarts",
      async () => Number(await sick.systemctl("show", "-P", "NRestarts", "agent")) > 3,
    );
    const found = await answers(...hostAlerts);
    for (const [name, [, cause, words]] of Object.entries(ON_HOST))
      expect.soft(found[name]).toMatch(new RegExp(`^${cause}: .*${words}`));
    await sick.systemctl("stop", "flapper", "agent", "figures", "exporter");

    const inSync = (await sick.sh("timedatectl show -p NTPSynchronized --value")).trim() === "yes";
    const last = await answers(
      { alertname: "NodeClockNotSynchronising", node: "sick" },
      { alertname: "NodeFilesystemSpaceFillingUp", node: "n2", mountpoint: "/$(reboot)" },
    );
    expect.soft(last.NodeClockNotSynchronising).toMatch(inSync ? /^healthy/ : /^clock-unsynchronised/);
    expect.soft(last.NodeFilesystemSpaceFillingUp).toMatch(/^not-covered: .*Found no/);

    await createPod("victim", "sick", "sleep 900");
    await until("the pod", async () => isReady(await lab.kube.get("/api/v1/namespaces/default/pods/victim")));
    await sick.startUnit("forker", ["sh", "-c", "for i in $(seq 300); do sleep 900 & done; wait"]);
    await sick.sh("echo '0.10 0.10 0.10 1/32000 99' >/run/figures/loadavg");
    await reports("sick", "PIDPressure");
    const pids = await diagnose("--node", "sick", "--playbook", "node-conditions");
    expect.soft(pids.said).toMatch(/^pid-pressure: .*sleep, in forker.service, has 300 processes/);
    expect.soft(pids.code).toBe(1);
    await until("an eviction", async () =>
      (await lab.kube.list("/api/v1/events?fieldSelector=reason=Evicted")).some(
        ({ source }) => source.host === "sick",
      ),
    );
    await sick.sh("echo '0.10 0.10 0.10 1/900 99' >/run/figures/loadavg; systemctl stop forker");
    await reports("sick", "PIDPressure", "False");
    // The first may join a diagnosis that began under the pressure.
    await expect.poll(() => answer("KubeNodeEviction", "sick")).toMatch(/^pods-evicted: .*pids/);

    await sick.sh(`mount -o remount,nr_inodes=20000 /var/lib/kubelet; mkdir /var/lib/kubelet/sessions; cd /var/lib/kubelet/sessions
    seq $(($(stat -f -c %d .) - 400)) | xargs touch`);
    await reports("sick", "DiskPressure");
    const inodes = await diagnose("--node", "sick", "--playbook", "disk-pressure");
    expect
      .soft(inodes.said)
      .toMatch(/disk-pressure: sick is short of inodes.*\/var\/lib\/kubelet\/sessions holds/);
    expect.soft(inodes.plan?.steps.filter(({ node }) => node === "sick") ?? []).toEqual([]);
  });

  test.concurrent("a clean-up says what it frees, and a pod's trouble is placed", async ({ expect }) => {
    const { plan } = await diagnose("--node", "full-disk", "--playbook", "disk-pressure");
    expect.soft(plan?.cautions[0]).toMatch(/^This frees about \d/);

    const own = await diagnose("--pod", "default/crashing");
    expect.soft(own).toMatchObject({ code: 0, log: { lines: ["cannot read settings.ini"] } });
    const volume = await diagnose("--pod", "default/unmounted");
    expect.soft([volume.code, volume.said]).toEqual([1, expect.stringMatching(/^pod-follows-volume/)]);
    const pods = await answers(
      { alertname: "KubePodCrashLooping", namespace: "default", pod: "crashing" },
      { alertname: "KubePodNotReady", namespace: "default", pod: "unmounted" },
    );
    expect.soft(pods.KubePodCrashLooping).toMatch(/^no incident: .*exited with 7/);
    expect.soft(pods.KubePodNotReady).toMatch(/^pod-follows-volume/);
    expect
      .soft(JSON.stringify([await server.incidents(), await server.signals()]))
      .not.toContain("settings.ini");
  });

  test.concurrent("a kubelet's own limits are reached, or set wrong", async ({ expect }) => {
    const restartWith = (flags) =>
      crowded.sh(`echo 'KUBELET_EXTRA_ARGS=${flags}' >/etc/default/kubelet; systemctl restart kubelet`);
    expect.soft(await answer("KubeletTooManyPods", "crowded")).toMatch(/^too-many-pods: .*of at most 2 pods/);

    await crowded.startUnit("hog", [
      "python3",
      "-c",
      "import time; held = b'x' * (600 << 20); time.sleep(900)",
    ]);
    const used = await until("the memory to be taken", async () => {
      const { memory } = (await lab.kube.get("/api/v1/nodes/crowded/proxy/stats/summary")).node;
      return memory.workingSetBytes > 600 * 2 ** 20 && memory.workingSetBytes;
    });
    await crowded.sh(`${BIND}
    sed 's/^MemTotal:.*/MemTotal: ${Math.round((used * 1.3) / 1024)} kB/; s/^MemAvailable:.*/MemAvailable: 9000 kB/' /proc/meminfo >meminfo; bind /proc/meminfo`);
    await restartWith("--eviction-hard=memory.available<45%,pid.available<5000000");
    await Promise.all([reports("crowded", "MemoryPressure"), reports("crowded", "PIDPressure")]);
    // As node-problem-detector would set it.
    const conditions = [
      { type: "KernelDeadlock", status: "True", reason: "DockerHung", message: "task blocked" },
    ];
    await lab.kube.patch("/api/v1/nodes/crowded/status", { status: { conditions } }, "strategic-merge");
    const { said } = await diagnose("--node", "crowded", "--playbook", "node-conditions");
    expect.soft(said).toMatch(/^memory-pressure: crowded .*python3, in hog.service, holds/m);
    expect.soft(said).toMatch(/^eviction-threshold-wrong: crowded .*pid.available/m);
    expect.soft(said).toMatch(/^node-problem: crowded .*KernelDeadlock: DockerHung/m);

    await crowded.systemctl("stop", "hog");
    // A kubelet is NotReady until it has made its CSINode.
    await lab.kube.delete("/apis/storage.k8s.io/v1/csinodes/crowded");
    await refuseNew(lab, "csinodes");
    await restartWith("--rotate-server-certificates");
    await reports("crowded", "Ready", "False");
    await until("its request to wait for a minute", async () =>
      (await lab.kube.list("/apis/certificates.k8s.io/v1/certificatesigningrequests")).some(
        ({ metadata, spec }) =>
          spec.signerName.endsWith("serving") && Date.now() - Date.parse(metadata.creationTimestamp) > 61_000,
      ),
    );
    expect
      .soft(await answer("KubeletServerCertificateRenewalErrors", "crowded"))
      .toMatch(/^serving-cert-not-renewed/);
    expect
      .soft((await diagnose("--node", "crowded", "--playbook", "node-not-ready")).said)
      .toMatch(/^node-not-ready: crowded is NotReady.*: the admission rule no-csinodes denies it/m);
  });

  test.concurrent("a kubelet's troubles are found", async ({ expect }) => {
    const n2 = lab.node("n2");
    for (const [from, to, status] of [
      ["net.d", "away", "False"],
      ["away", "net.d", "True"],
    ]) {
      await n2.sh(
        `mkdir -p /etc/cni/away; cp /etc/cni/${from}/*.conf* /etc/cni/${to}; rm /etc/cni/${from}/*.conf*`,
      );
      await reports("n2", "Ready", status);
    }
    expect.soft(await answer("KubeNodeReadinessFlapping", "n2")).toMatch(/^readiness-flapping/);

    await n2.sh("iptables -I INPUT -p tcp --dport 10250 -j REJECT --reject-with tcp-reset");
    expect.soft(await answer("KubeletInstanceUnreachable", "n2")).toMatch(/^kubelet-unreachable/);
    await n2.sh("iptables -D INPUT 1; systemctl kill --kill-whom=main --signal=STOP containerd");
    expect.soft(await answer("KubeletPlegDurationHigh", "n2")).toMatch(/^pleg-slow/);
    await n2.sh("systemctl kill --kill-whom=main --signal=CONT containerd");
    expect
      .soft(await answer("KubeletPodStartUpLatencyHigh", "n1"))
      .toMatch(/^pod-start-slow: .*default\/unmounted/);

    await n2.sh(`systemctl stop kubelet; mount -o remount,bind,ro /var/lib/kubelet; ${BIND}
    echo 2 >max_user_instances; echo '100000 0 100000' >file-nr
    bind /proc/sys/fs/inotify/max_user_instances; bind /proc/sys/fs/file-nr`);
    await until("the kubelet to be missed", async () => {
      const { spec } = await lab.kube.get(
        "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/n2",
      );
      return Date.now() - Date.parse(spec.renewTime) > 27_000;
    });
    const { said } = await diagnose("--node", "n2");
    for (const cause of [
      /filesystem-read-only: \/var\/lib\/kubelet/,
      /inotify-exhausted: .*systemd.* inotify instances/,
      /descriptors-exhausted/,
      /kubelet-stopped \(by node-exhausted\)/,
    ])
      expect.soft(said).toMatch(cause);
    expect.soft((await diagnose("--pod", "default/stranded")).said).toMatch(/^pod-follows-node: .*n2/);
  });
});
