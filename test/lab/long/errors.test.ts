import { mkdirSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { deployed, nodesReady } from "../harness/daemon-set.ts";
import { startKubeadmLab } from "../harness/kubeadm.ts";
import { kubemend, writeConfig, writes } from "../harness/kubemend.ts";
import { until } from "../harness/process.ts";
import { sshAccess } from "../harness/sshd.ts";
import { deletePods, idlePod, networkConfig } from "../network/world.ts";
import { installFlannel } from "../stand-ins/flannel.ts";

// Real errors of real parts, each named by a whole diagnosis. Flannel is a stand-in. The tests share one cluster,
// and each breaks several things at once, on different nodes. What was said is kept in .kubemend/errors/.
let lab, configFile;
beforeAll(async () => {
  lab = await startKubeadmLab({ nodes: 4 });
  const ssh = await sshAccess(lab);
  // The workers are there to be broken, so DNS stays off them.
  const onN1 = { spec: { template: { spec: { nodeSelector: { "kubernetes.io/hostname": "n1" } } } } };
  await lab.kube.patch("/apis/apps/v1/namespaces/kube-system/deployments/coredns", onN1);
  await Promise.all([installFlannel(lab), lab.onEveryNode((node) => ssh.serveOn(node))]);
  await deployed(lab, "coredns");
  // A kubelet's first Lease may come ten seconds after its Node.
  await Promise.all(lab.nodes.map(({ name }) => renewed(name, 0)));
  ({ configFile } = writeConfig(lab, { ...networkConfig(), cluster: { nodeAccess: { ssh: ssh.config } } }));
  mkdirSync(".kubemend/errors", { recursive: true });
}, 600_000);
afterAll(() => lab?.stop());

async function diagnose(name: string, ...flags: string[]) {
  const { code, json } = await kubemend(lab, ["diagnose", "--config", configFile, "--json", ...flags]);
  const report = json();
  writeFileSync(`.kubemend/errors/${name.replace(/\W+/g, "-")}.json`, JSON.stringify(report, null, 1));
  const raised = report.findings.filter((one) => /fault|unsure/.test(one.verdict) && !one.explainedBy);
  const faults = raised.filter(({ verdict }) => verdict === "fault");
  const named = faults.map(({ cause, about = ["all"], error }) => `${about} ${cause} ${error?.known}`).sort();
  return { code, faults, named, plan: report.plan, said: raised.map(({ summary }) => summary).join("\n") };
}

const CONFIG = "/var/lib/kubelet/config.yaml";
const TOML = "/etc/containerd/config.toml";
const CONFLIST = "/etc/cni/net.d/10-flannel.conflist";
const KUBECONFIG = "/etc/kubernetes/kubelet.conf";
const RESTART = "systemctl reset-failed; systemctl restart --no-block";

/** Changes a file, and puts it back afterwards. */
const editing = (file: string, command: string, unit = "") => ({
  make: `cp -a ${file} /root/kept; ${command}; ${unit && `${RESTART} ${unit}`}`,
  mend: `rm -f ${file}; cp -a /root/kept ${file}; ${unit && `${RESTART} ${unit}`}`,
});
const kubeletKey = (key: string, value: string) =>
  editing(CONFIG, `sed -i '/^${key}:/d' ${CONFIG}; echo '${key}: ${value}' >>${CONFIG}`, "kubelet");
const kubeletFlag = (flag: string) => ({
  make: `echo KUBELET_EXTRA_ARGS=${flag} >/etc/default/kubelet; ${RESTART} kubelet`,
  mend: `rm /etc/default/kubelet; ${RESTART} kubelet`,
});
const runtime = (command: string) => editing(TOML, `${command} ${TOML}`, "containerd kubelet");
const plugins = (more: string) => editing(CONFLIST, `sed -i 's|}]}$|},${more}]}|' ${CONFLIST}`);

const swap = {
  make: `printf 'Filename Type Size Used Priority\\n/swap.img file 2097148 0 -2\\n' >/root/swaps
    mount --bind /root/swaps /proc/swaps; ${kubeletKey("failSwapOn", "true").make}`,
  mend: `umount /proc/swaps; ${kubeletKey("failSwapOn", "true").mend}`,
};

const crashes = (known: string) => `kubelet-crash-looping ${known}`;
const refuses = (known: string) => `pods-cannot-start ${known}`;

const ROUNDS = {
  "swap, a removed flag and a broken config": [
    [swap, crashes("swap-on")],
    [kubeletFlag("--container-runtime=remote"), crashes("unknown-flag")],
    [editing(CONFIG, `echo ' broken: [' >>${CONFIG}`, "kubelet"), crashes("config-syntax")],
  ],
  "a runtime without CRI, with a broken config, and with a bad setting": [
    [runtime(`sed -i 's|^disabled_plugins = .|&"io.containerd.grpc.v1.cri", |'`), crashes("cri-not-served")],
    [runtime("sed -i '$a [plugins'"), "runtime-crash-looping runtime-config-syntax"],
    [runtime(`sed -i '/sandbox_image/a systemd_cgroup = true'`), crashes("runtime-systemd-cgroup-key")],
  ],
  "a kubelet that is reserved too much, lacks its CA, or has a new CPU policy": [
    // This one renews its Lease before each crash, so its node stays Ready.
    [kubeletKey("systemReserved", "{memory: 9000Gi}"), "pods-cannot-start reservation-too-large"],
    [
      editing("/etc/kubernetes/pki/ca.crt", "rm /etc/kubernetes/pki/ca.crt", "kubelet"),
      crashes("client-ca-missing"),
    ],
    [kubeletKey("cpuManagerPolicy", "static"), crashes("cpu-policy-needs-reservation")],
  ],
  "a missing plugin, a missing runc and a missing pause image": [
    [
      {
        make: `${plugins('{"type":"portmap"}').make} rm /opt/cni/bin/portmap`,
        mend: `${plugins("").mend} ln -s /usr/lib/cni/portmap /opt/cni/bin`,
      },
      refuses("cni-plugin-missing"),
    ],
    [editing("/usr/sbin/runc", "rm /usr/sbin/runc"), refuses("runc-missing")],
    [
      editing(
        TOML,
        `sed -i 's|sandbox_image = .*|sandbox_image = "registry.invalid/pause:3.10"|' ${TOML}`,
        "containerd",
      ),
      refuses("sandbox-image"),
    ],
  ],
  "a CNI version, a bridge's address and a cgroup driver that do not fit": [
    [editing(CONFLIST, `sed -i 's/0.3.1/1.1.0/' ${CONFLIST}`), refuses("cni-version")],
    [
      editing(CONFLIST, `sed -i 's/"bridge":"cni0"/"bridge":"eth0"/' ${CONFLIST}`),
      refuses("bridge-name-taken"),
    ],
    [
      editing(
        TOML,
        `printf '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]\\nruntime_type = "io.containerd.runc.v2"\\noptions = { SystemdCgroup = true }\\n' >>${TOML}`,
        "containerd",
      ),
      refuses("cgroup-driver-mismatch"),
    ],
  ],
  "kubelets that run, with a wrong address, a wrong name, and a broken CNI config": [
    [
      editing(KUBECONFIG, `sed -i s/:6443/:6444/ ${KUBECONFIG}`, "kubelet"),
      "kubelet-cut-off api-unreachable",
    ],
    [kubeletFlag("--hostname-override=other"), "kubelet-cut-off node-name-mismatch"],
    [editing(CONFLIST, `echo '{"name":' >${CONFLIST}`), "cni-not-starting cni-config-invalid"],
  ],
};

async function shows(name: string, expected: string) {
  const { status } = await lab.kube.get(`/api/v1/nodes/${name}`);
  const ready = status.conditions.find(({ type }) => type === "Ready").status;
  if (/reservation-too-large/.test(expected))
    return Number(await lab.node(name).systemctl("show", "--value", "-p", "NRestarts", "kubelet")) > 2;
  if (/^pods-cannot-start/.test(expected))
    return (await lab.node(name).attempt(["ctr", "version"])).code === 0;
  if (/^cni-not-starting/.test(expected)) return ready === "False";
  if (/^kubelet-cut-off/.test(expected)) return ready === "Unknown";
  const { spec } = await lab.kube.get(
    `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`,
  );
  return Date.now() - Date.parse(spec.renewTime) > 27_000;
}

const SOON = 90_000;
const renewed = (name: string, since: number) =>
  until(
    `${name} to renew its Lease`,
    async () => {
      const { spec } = await lab.kube.get(
        `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`,
      );
      return Date.parse(spec.renewTime) > since;
    },
    SOON,
  );

test.each(Object.entries(ROUNDS))("nodes: %s", async (round, cases) => {
  const broken = cases.map(([fault, expected], index) => ({
    ...fault,
    expected,
    node: lab.node(`n${index + 2}`),
  }));
  try {
    await Promise.all(broken.map(({ node, make }) => node.sh(make)));
    await Promise.all(
      broken.map(({ node, expected }) =>
        until(`${expected} to show`, () => shows(node.name, expected), SOON).catch(console.warn),
      ),
    );
    // Not every node is sampled. A pod that waits there is what a user would have.
    for (const { node, expected } of broken.filter(({ expected }) =>
      /^pods-cannot-start (?!reservation)/.test(expected),
    )) {
      const { metadata } = await lab.kube.create({
        ...idlePod("", node.name),
        metadata: { generateName: "waits-", namespace: "default" },
      });
      onTestFinished(() =>
        lab.kube.delete(`/api/v1/namespaces/default/pods/${metadata.name}?gracePeriodSeconds=0`),
      );
      const about = `/api/v1/events?fieldSelector=involvedObject.uid=${metadata.uid},reason=FailedCreatePodSandBox`;
      await until("its sandbox to fail", async () => (await lab.kube.list(about)).length > 0, SOON);
      const { faults } = await diagnose(`pod ${expected}`, "--pod", `default/${metadata.name}`);
      const cause = /cni|bridge/.test(expected) ? "pod-follows-network" : "pod-follows-node";
      expect.soft(faults).toMatchObject([{ cause, about: [node.name] }]);
    }
    const { code, named, plan, said } = await diagnose(round, "--node", "n2");
    expect([code, named, plan], said).toEqual([
      1,
      broken.map(({ node, expected }) => `${node.name} ${expected}`),
      null,
    ]);
    // The same from the host alone, as for a machine that has no Node.
    if (broken[0].expected === crashes("swap-on")) {
      const { address } = broken[0].node;
      const alone = await diagnose("host", "--host", address);
      expect([alone.code, alone.faults], alone.said).toMatchObject([
        1,
        [{ cause: "unit-cannot-start", error: { known: "swap-on" } }],
      ]);
    }
  } finally {
    await Promise.all(broken.map(({ node, mend }) => node.sh(mend)));
    await Promise.all(broken.map(({ node }) => renewed(node.name, Date.now())));
    await nodesReady(lab);
  }
});

const withoutClientCa = (more: string) =>
  editing(CONFIG, `sed -i -e '/clientCAFile/d' ${more} ${CONFIG}`, "kubelet");

test.each([
  ["it trusts no client", withoutClientCa(""), "kubelet-rejects-api-server"],
  [
    "it takes all for anonymous",
    withoutClientCa("-e '/anonymous:/{n;s/false/true/}'"),
    "kubelet-forbids-api-server",
  ],
])("calls: a kubelet reports, and %s", async (name, { make, mend }, known) => {
  const [node, since] = [lab.node("n2"), Date.now()];
  onTestFinished(async () => {
    await node.sh(mend);
    await until("the kubelet to answer", () => lab.kubectl("get", "--raw", "/api/v1/nodes/n2/proxy/healthz"));
  });
  await node.sh(make);
  await renewed("n2", since + 2000);
  const { code, named, plan, said } = await diagnose(name, "--node", "n2");
  expect([code, named, plan], said).toEqual([1, [`n2 kubelet-calls-fail ${known}`], null]);
});

const SYSTEM = "/api/v1/namespaces/kube-system";
const podsOf = (app: string) => lab.kube.list(`${SYSTEM}/pods?labelSelector=k8s-app%3D${app}`);
const each = (app: string, wanted) =>
  until(
    `the pods of ${app}`,
    async () => {
      const pods = await podsOf(app);
      return (
        pods.length > 0 &&
        pods.every(
          ({ metadata, status }) =>
            !metadata.deletionTimestamp && status.containerStatuses && wanted(status.containerStatuses[0]),
        )
      );
    },
    SOON,
  );

/** Gives the function that puts the text back. */
async function rewrite(configMap: string, key: string, app: string, edit: (text: string) => string) {
  const path = `${SYSTEM}/configmaps/${configMap}`;
  const before = (await lab.kube.get(path)).data[key];
  async function use(text: string) {
    await lab.kube.patch(path, { data: { [key]: text } });
    await deletePods(lab, app);
  }
  await use(edit(before));
  return () => use(before);
}

test("pods: a cluster that was never broken, or is mended, is healthy", async () => {
  await deployed(lab, "coredns");
  const { code, said } = await diagnose("healthy");
  expect(code, said).toBe(0);
});

test("pods: kube-proxy cannot write its rules", async () => {
  const set = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
  // As in an image that lacks the library, which only the rules for several endpoints need.
  const hide = { name: "hide", mountPath: "/usr/lib/x86_64-linux-gnu/libm.so.6" };
  const patch = (volume: object, mount: object) =>
    lab.kubectl(
      "-n",
      "kube-system",
      "patch",
      "daemonset",
      "kube-proxy",
      "-p",
      JSON.stringify({
        spec: {
          template: {
            spec: { volumes: [volume], containers: [{ name: "kube-proxy", volumeMounts: [mount] }] },
          },
        },
      }),
    );
  await lab.kube.patch(
    set,
    [{ op: "replace", path: "/spec/updateStrategy", value: { type: "OnDelete" } }],
    "json",
  );
  await patch({ name: "hide", hostPath: { path: "/dev/null" } }, hide);
  try {
    // A kube-proxy that saw the new DNS pods come one by one would write a working rule for the first.
    const signal = (name) => Promise.all(lab.nodes.map((node) => node.sh(`pkill -${name} -x kube-proxy`)));
    await signal("STOP");
    await deletePods(lab, "kube-dns");
    await each("kube-dns", ({ ready }) => ready);
    await deletePods(lab, "kube-proxy");
    await signal("KILL");
    await each("kube-proxy", ({ state }) => state.running);
    const { code, faults, plan, said } = await diagnose("kube-proxy rules");
    expect([code, faults, plan], said).toMatchObject([
      1,
      [{ cause: "kube-proxy-down", error: { known: "iptables-extension-missing" } }],
      null,
    ]);
  } finally {
    await patch({ name: "hide", $patch: "delete" }, { mountPath: hide.mountPath, $patch: "delete" });
  }
});

test("pods: kube-proxy's kubeconfig names a dead address, on all nodes", async () => {
  const mend = await rewrite("kube-proxy", "kubeconfig.conf", "kube-proxy", (text) =>
    text.replace(":6443", ":6444"),
  );
  try {
    await each("kube-proxy", ({ state }) => state.running);
    const { code, faults, plan, said } = await diagnose("kube-proxy address");
    expect([code, faults, plan], said).toMatchObject([
      1,
      [{ cause: "kube-proxy-down", subject: { kind: "Cluster" }, error: { known: "api-unreachable" } }],
      null,
    ]);
  } finally {
    await mend();
    await each("kube-proxy", ({ state }) => state.running);
  }
});

test("pods: a bad Corefile, and add-ons that cannot be pulled, configured or created", async () => {
  const { image } = (await podsOf("kube-flannel-ds"))[0].spec.containers[0];
  const addOn = (name: string, container: object, pod = {}) =>
    lab.kube.create({
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, namespace: "kube-system" },
      spec: {
        selector: { matchLabels: { "k8s-app": name } },
        template: {
          metadata: { labels: { "k8s-app": name } },
          spec: { nodeName: "n1", containers: [{ name, image, ...container }], ...pod },
        },
      },
    });
  await Promise.all([
    addOn("unpulled", { image: "registry.invalid/add-on:1" }),
    addOn("unconfigured", { envFrom: [{ configMapRef: { name: "gone" } }] }),
    addOn("uncreated", {}, { serviceAccountName: "gone" }),
    addOn("unstarted", { command: ["gone"] }),
    rewrite("coredns", "Corefile", "kube-dns", (text) => text.replace("forward", "proxy")),
  ]);
  await Promise.all(
    ["kube-dns", "unstarted"].map((app) =>
      each(app, ({ restartCount, state }) => restartCount > 1 && !state.running),
    ),
  );
  const { code, named, said } = await diagnose("add-ons");
  expect([code, named], said).toEqual([1, ["all coredns-down corefile-unknown-plugin"]]);

  const asker = idlePod("asker", "n1");
  Object.assign(asker.spec.containers[0], { command: ["dig", "+tries=1", "+time=1", "example.test"] });
  await lab.kube.create(asker);
  await until("a pod to fail for want of DNS", async () => {
    const { status } = await lab.kube.get("/api/v1/namespaces/default/pods/asker");
    return status.containerStatuses[0].restartCount > 1;
  });
  const { faults } = await diagnose("pod without DNS", "--pod", "default/asker");
  expect.soft(faults).toMatchObject([{ cause: "pod-follows-dns" }]);

  await rewrite("coredns", "Corefile", "kube-dns", (text) => text.replace("proxy", "forward"));
  await each("kube-dns", ({ ready }) => ready);
  const later = await diagnose("add-ons alone");
  expect(later.named, later.said).toEqual([
    "all system-pod-failing service-account-missing",
    "n1 system-pod-failing config-object-missing",
    "n1 system-pod-failing program-missing",
    "n1 system-pod-failing registry-not-resolved",
  ]);
  expect(writes(lab)).toEqual([]);
});
