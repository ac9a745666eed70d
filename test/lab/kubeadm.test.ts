import { afterAll, beforeAll, expect, test } from "vitest";
import { deployed, nodesReady } from "./harness/daemon-set.ts";
import { startKubeadmLab } from "./harness/kubeadm.ts";
import { kubemend, probePods, serve, writeConfig, writes } from "./harness/kubemend.ts";
import { startMonitoring } from "./harness/monitoring.ts";
import { echoes, startPod, startTraffic } from "./harness/pods.ts";
import { sshAccess } from "./harness/sshd.ts";
import { installCalico } from "./stand-ins/calico/install.ts";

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

test("the healthy cluster diagnoses as healthy, and is left as it was", async () => {
  const { configFile } = writeConfig(lab, { cluster: { nodeAccess: { ssh: ssh.config } } });
  const { code, stdout } = await kubemend(lab, ["diagnose", "--config", configFile]);
  expect(code, stdout).toBe(0);
  expect(writes(lab)).toEqual([]);
  expect(await probePods(lab)).toEqual([]);
});

test("Prometheus's alert, delivered by Alertmanager, leads to the VXLAN repair", async () => {
  const server = await serve(lab, { policy: { mode: "auto" } });
  const monitoring = await startMonitoring(lab, "calico-vxlan", {
    url: server.url,
    token: server.tokens.sender,
  });
  expect(await traffic.state()).toBe("flowing");

  await calico.setVxlanEnabled(false);
  // The rule waits a minute before it fires.
  expect(await traffic.state()).toBe("broken");

  const incident = await server.waitFor("repaired");
  expect(await traffic.state()).toBe("flowing");
  expect(incident).toMatchObject({ proof: { result: "passed" } });
  expect(incident.findings[0].cause).toBe("vxlan-disabled");
  expect(await server.signals()).toContainEqual(
    expect.objectContaining({ name: "CalicoVxlanDeviceMissing" }),
  );
  expect(writes(lab)).toEqual(["patch felixconfigurations/default"]);
  await Promise.all([monitoring.stop(), server.stop()]);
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
