import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { deployed, nodesReady } from "./harness/daemon-set.ts";
import { startKubeadmLab } from "./harness/kubeadm.ts";
import { kubemend, probePods, serve, writeConfig, writes } from "./harness/kubemend.ts";
import { startMonitoring } from "./harness/monitoring.ts";
import { echoes, startPod, startTraffic } from "./harness/pods.ts";
import { sh, until } from "./harness/process.ts";
import { sshAccess } from "./harness/sshd.ts";
import { onHost } from "./network/overlay-faults.ts";
import { deletePods } from "./network/world.ts";
import { installCalico } from "./stand-ins/calico/install.ts";
import { calicoObject } from "./stand-ins/calico/objects.ts";
import { defaultDeny, enforcePolicies, networkPolicy } from "./stand-ins/policy/enforce.ts";

// The tests share one cluster of three control-plane nodes, and run in order. Felix is a stand-in.
let lab, calico, traffic, ssh;
beforeAll(async () => {
  lab = await startKubeadmLab({ controlPlanes: 3 });
  ssh = await sshAccess(lab);
  [calico] = await Promise.all([installCalico(lab), lab.onEveryNode((node) => ssh.serveOn(node))]);
  [traffic] = await Promise.all([startTraffic(lab), deployed(lab, "coredns")]);
}, 600_000);
afterAll(() => lab?.stop());

test("etcd has three healthy members, and CoreDNS answers through its Service", async () => {
  const pki = "/etc/kubernetes/pki/etcd";
  const health = await lab
    .node("n1")
    .sh(
      `etcdctl --cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key endpoint health --cluster --command-timeout 60s -w json`,
    );
  expect(JSON.parse(health).map((member) => member.health)).toEqual([true, true, true]);

  const dig = ["dig", "+short", `@${lab.serviceCidr.replace("0/24", "10")}`];
  const names = ["kubernetes.default.svc.cluster.local", "example.com"];
  await expect
    .poll(async () => (await traffic.pods[2].attempt([...dig, ...names])).stdout)
    .toBe(`${lab.serviceCidr.replace("0/24", "1")}\n198.18.255.1\n`);
});

/** What a look at a node could change by accident. None of this loads anything itself. */
const traces = () =>
  Promise.all(
    lab.nodes.map((node) =>
      node.sh(`
      cat /proc/net/ip_tables_names /proc/net/ip6_tables_names
      cut -d ' ' -f 1 /proc/modules 2>/dev/null | sort
      nft list tables | sort
      ip -br link | grep -v '^\\(veth\\|cali\\)' | cut -d ' ' -f 1
      grep -r --exclude stable_secret . /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge /proc/sys/net/ipv[46]/conf/all
      systemctl list-units --type=service --state=active --no-legend --plain | cut -d ' ' -f 1
      find /etc /opt/cni /usr/local /var/lib/kubemend -xdev -type f -printf '%p %T@\\n' 2>/dev/null | sort`),
    ),
  );

test("the healthy cluster diagnoses as healthy, and is left as it was", async () => {
  const before = await traces();
  expect(before[0]).toContain("table ip nat");
  const { configFile } = writeConfig(lab, { cluster: { nodeAccess: { ssh: ssh.config } } });
  const { code, stdout } = await kubemend(lab, ["diagnose", "--config", configFile]);
  expect(code, stdout).toBe(0);
  expect(writes(lab)).toEqual([]);
  expect(await probePods(lab)).toEqual([]);
  expect(await traces()).toEqual(before);
});

const resolvesOutside = async () =>
  (
    await traffic.pods[2].attempt([
      "dig",
      "+tries=1",
      "+time=3",
      `@${lab.serviceCidr.replace("0/24", "10")}`,
      `t${Date.now()}.test`,
    ])
  ).stdout.includes("NXDOMAIN");

/** The lab's resolver is also its gateway, and a gateway need not serve DNS. This gives the gateway its own address. */
async function separateGateway() {
  const gateway = lab.address.replace(/1$/, "254");
  const routeVia = (address) =>
    Promise.all(lab.nodes.map((node) => node.sh(`ip route replace default via ${address}`)));
  await sh(`ip addr add ${gateway}/24 dev ${lab.bridge}`);
  onTestFinished(async () => {
    await routeVia(lab.address);
    await sh(`ip addr del ${gateway}/24 dev ${lab.bridge}`);
  });
  await routeVia(gateway);
}

test.each([
  {
    what: "the upstream resolver drops port 53",
    async inject() {
      await separateGateway();
      await sh(
        "nft 'table ip site { chain input { type filter hook input priority 0; th dport 53 drop; }; }'",
      );
    },
    found: () => ({ cause: "upstream-dns-down", summary: expect.stringContaining(lab.address) }),
  },
  {
    what: "the site drops pods' own addresses, and the pool does not masquerade",
    inject: () =>
      sh(
        `nft 'table ip site { chain input { type filter hook input priority 0; ip saddr ${lab.podCidr} tcp dport 6443 accept; ip saddr ${lab.podCidr} drop; }; }'`,
      ),
    found: () => ({ cause: "masquerade-off", subject: { kind: "IPPool", name: "default-pool" } }),
  },
])("it names the cause when $what", async ({ inject, found }) => {
  await until("outside names to resolve", resolvesOutside);
  await inject();
  onTestFinished(() => sh("nft delete table ip site"));
  expect(await resolvesOutside()).toBe(false);
  const { code, json } = await kubemend(lab, ["diagnose", "--json"]);
  expect(json().findings.filter(({ verdict }) => verdict === "fault")).toMatchObject([found()]);
  expect(code).toBe(1);
});

test("a patrol with probeEvery finds a node that loses packets, with no alert", async () => {
  const { inject, heal } = onHost("n3", "input", () => "udp dport 4789 numgen inc mod 25 0 drop");
  await inject({ lab });
  onTestFinished(() => heal({ lab }));
  const server = await serve(lab, { patrol: { probeEvery: "1h" } });
  onTestFinished(() => server.stop());
  const { findings } = await server.waitFor("escalated");
  expect(findings[0]).toMatchObject({ cause: "packet-loss", subject: { kind: "Node", name: "n3" } });
  expect(await server.signals()).toEqual([]);
});

test("a crashing kube-proxy is a fault, and reading its rules leaves no trace", async () => {
  const set = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
  const { command } = (await lab.kube.get(set)).spec.template.spec.containers[0];
  const start = async (words: string[]) => {
    const change = [
      { op: "replace", path: "/spec/updateStrategy", value: { type: "OnDelete" } },
      { op: "replace", path: "/spec/template/spec/containers/0/command", value: words },
    ];
    await lab.kube.patch(set, change, "json");
    await deletePods(lab, "kube-proxy", "n2");
  };
  const proxy = async () => {
    const selection = "labelSelector=k8s-app%3Dkube-proxy&fieldSelector=spec.nodeName%3Dn2";
    const [pod] = await lab.kube.list(`/api/v1/namespaces/kube-system/pods?${selection}`);
    return pod?.status.containerStatuses?.[0];
  };
  await start([...command, "--no-such-flag"]);
  await until("kube-proxy to crash again", async () => {
    const status = await proxy();
    return status?.restartCount > 0 && !status.state.running;
  });
  const { spec } = await lab.kube.create({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "late", namespace: "kube-system" },
    spec: { selector: { "k8s-app": "kube-dns" }, ports: [{ port: 53 }] },
  });
  const connects = async (pod) =>
    (await pod.attempt(["socat", "-u", "/dev/null", `TCP:${spec.clusterIP}:53,connect-timeout=1`])).code ===
    0;
  await until("the new Service to work on n1", () => connects(traffic.pods[0]));
  expect(await connects(traffic.pods[1])).toBe(false);

  // The image has no tool for this table, so the node's own must read it. That one could create IPv6's as well.
  await lab.node("n2").sh("iptables-legacy -t nat -N LEFT-OVER");
  const before = await traces();
  const { code, json } = await kubemend(lab, ["diagnose", "--kubeconfig", lab.kubeconfig, "--json"]);
  const [finding] = json().findings;
  expect([code, finding.cause, finding.about]).toEqual([1, "kube-proxy-down", ["n2"]]);
  expect(finding.detail.stale).toEqual([{ namespace: "kube-system", name: "late" }]);
  expect(finding.instructions.join()).toContain("keeps crashing");
  expect(await traces()).toEqual(before);

  await start(command);
  await until("the new Service to work on n2", () => connects(traffic.pods[1]));
});

async function repairOnAlert(pendingFor?: string) {
  const earlier = writes(lab).length;
  const server = await serve(lab, { policy: { mode: "auto" } });
  const monitoring = await startMonitoring(lab, "calico-vxlan", {
    url: server.url,
    token: server.tokens.sender,
    pendingFor,
  });
  expect(await traffic.state()).toBe("flowing");

  await calico.setVxlanEnabled(false);
  // The rule waits before it fires.
  expect(await traffic.state()).toBe("broken");

  const incident = await server.waitFor("repaired");
  expect(await traffic.state()).toBe("flowing");
  expect(incident).toMatchObject({ proof: { result: "passed" } });
  expect(incident.findings[0].cause).toBe("vxlan-disabled");
  expect(await server.signals()).toContainEqual(
    expect.objectContaining({ name: "CalicoVxlanDeviceMissing" }),
  );
  expect(writes(lab).slice(earlier)).toEqual(["patch felixconfigurations/default"]);
  await Promise.all([monitoring.stop(), server.stop()]);
  return incident.proof;
}

test("Prometheus's alert, delivered by Alertmanager, leads to the VXLAN repair", async () => {
  expect((await repairOnAlert()).summary).toContain("Pods on n1, n2 and n3 reach each other again");
});

test("under a default-deny policy the alert leads to the same repair, which is not undone", async () => {
  const policies = await enforcePolicies(lab);
  const [near, far] = await Promise.all(
    ["n1", "n2"].map((node) =>
      startPod(lab, node, { name: `denied-${node}`, namespace: "kube-system", labels: { app: "denied" } }),
    ),
  );
  expect(await echoes(near, far.address)).toBe(true);
  // CoreDNS shares the probes' namespace, and stays open.
  const dns = {
    podSelector: { matchLabels: { "k8s-app": "kube-dns" } },
    policyTypes: ["Ingress", "Egress"],
    ingress: [{}],
    egress: [{}],
  };
  await policies.apply(defaultDeny("kube-system"), networkPolicy("dns", dns, "kube-system"));
  expect(await echoes(near, far.address)).toBe(false);

  const proof = await repairOnAlert("15s");
  expect(proof.summary).toContain("reach each other's tunnel addresses");
  expect(proof.evidence.join()).toContain("NetworkPolicy kube-system/default-deny");
  await policies.clear();
});

test("a policy that selects every pod is the fault while it stops DNS, and intended once it does not", async () => {
  const policies = await enforcePolicies(lab);
  const diagnoseUnder = async (selector: string) => {
    const spec = { selector, types: ["Ingress", "Egress"] };
    await policies.apply(calicoObject("GlobalNetworkPolicy", "lock-down", spec));
    expect(await traffic.state()).toBe("broken");
    const { code, json } = await kubemend(lab, ["diagnose", "--json"]);
    return { code, ...json() };
  };
  const { code, findings, plan } = await diagnoseUnder("all()");
  expect([code, findings[0], plan]).toMatchObject([
    1,
    { cause: "policy-stops-dns", subject: { name: "lock-down" }, trace: { drop: { mechanism: "policy" } } },
    null,
  ]);

  const spared = await diagnoseUnder("k8s-app != 'kube-dns'");
  expect(spared.code).toBe(3);
  expect(spared.findings.find(({ verdict }) => verdict === "expected").summary).toContain("lock-down");
  await policies.clear();
});

test("a node that reboots has a new boot id, and its pods talk again", async () => {
  const n3 = lab.node("n3");
  const bootId = async () => (await lab.kube.get("/api/v1/nodes/n3")).status.nodeInfo.bootID;
  const before = await bootId();
  await n3.sh("touch /etc/kept /run/lost");

  await n3.reboot();
  expect(await n3.sh("ls /etc/kept /run/lost 2>/dev/null || true")).toBe("/etc/kept\n");
  const after = (await n3.sh("cat /proc/sys/kernel/random/boot_id")).trim();
  expect(after).not.toBe(before);
  await expect.poll(bootId).toBe(after);
  await nodesReady(lab);
  const pod = await startPod(lab, "n3", { name: "after-reboot" });
  await expect.poll(() => echoes(traffic.pods[0], pod.address)).toBe(true);
});

test("a fresh guest joins, with firewalld and NetworkManager installed and off", async () => {
  const guest = await lab.addMachine({ name: "fresh" });
  await guest.uninstall("arping");
  expect((await guest.attempt(["sh", "-c", "arping"])).code).toBe(127);
  const units = await guest.systemctl(
    "show",
    "-p",
    "LoadState,ActiveState",
    "--value",
    "firewalld",
    "NetworkManager",
  );
  expect(units).toBe("loaded\ninactive\n\nloaded\ninactive\n");

  expect(await guest.run(await lab.prepareJoin(guest))).toContain("This node has joined the cluster");
  await lab.adopt(guest);
  await calico.settled();
  const pod = await startPod(lab, "fresh");
  await expect.poll(() => echoes(traffic.pods[0], pod.address)).toBe(true);
});
