// Real protocol-4 packets, a real stateful filter and the real keepalive DaemonSet. Calico and the ipip driver are stand-ins.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { kubemend, probePods, serve } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { echoes, startPod, startTraffic } from "./harness/pods.ts";
import { until } from "./harness/process.ts";
import { installCalico } from "./stand-ins/calico/install.ts";
import { FILTER_HOLDS_S, setProtocol4Filter } from "./stand-ins/protocol-4-filter.ts";

const NODES = ["n1", "n2", "n3"];
const KEEPALIVE = "/apis/apps/v1/namespaces/kube-system/daemonsets/kubemend-ipip-keepalive";
const idle = `${FILTER_HOLDS_S + 1}s`;

let lab;
let calico;
let pods;

beforeAll(async () => {
  lab = await startLab();
  calico = await installCalico(lab, { encapsulation: "ipip" });
  ({ pods } = await startTraffic(lab));
  // A pod whose answer was dropped would repeat it for half a minute, and open the next test's filter.
  // The setting belongs to the pod's own network namespace.
  for (const pod of pods)
    expect(await pod.attempt(["sysctl", "-qw", "net.ipv4.tcp_synack_retries=0"])).toMatchObject({ code: 0 });
});
afterAll(() => lab?.stop());

// The last test's probe pods outlive their deletion by a moment, and one stray packet of theirs opens a filter.
beforeEach(async () => {
  for (const node of lab.nodes) {
    const onlyTheEchoPodIsLeft = async () =>
      (await node.sh("ip -o link show type veth | grep -vc ': eth0'")).trim() === "1";
    await until(`the probe pods to leave ${node.name}`, onlyTheEchoPodIsLeft);
  }
});

/** TCP round the ring, one way only: traffic the other way would open the filter. */
const ring = () =>
  Promise.all(pods.map((from, index) => echoes(from, pods[(index + 1) % pods.length].address)));

/** Shows what the filter breaks, and then makes it forget that traffic. */
async function breakTunnels(guarded: string[], kind?: "closed") {
  await setProtocol4Filter(lab, guarded, kind);
  const works = await ring();
  await setProtocol4Filter(lab, guarded, kind);
  return works;
}

/** Long enough for the filter to forget everything but the keepalive. */
const quiet = () => sleep((FILTER_HOLDS_S + 1) * 1000);

async function diagnose() {
  const { code, json } = await kubemend(lab, ["diagnose", "--json"]);
  const { findings, plan } = json();
  const faults = findings.filter(({ verdict, explainedBy }) => verdict === "fault" && !explainedBy);
  return { code, plan, faults };
}

test("a tunnel that is dead both ways gets no keepalive", async () => {
  expect(await breakTunnels(["n2"], "closed")).toEqual([false, false, true]);
  expect(await diagnose()).toMatchObject({
    code: 1,
    plan: null,
    faults: [
      {
        playbook: "calico-ipip",
        cause: "tunnel-blocked",
        summary: expect.stringContaining("n1 ↔ n2 and n2 ↔ n3"),
      },
    ],
  });
});

test.each(["n1", "n3"])("a filter in front of %s alone is found", async (node) => {
  await setProtocol4Filter(lab, [node]);
  expect((await diagnose()).faults).toMatchObject([
    { cause: "tunnel-needs-traffic", detail: { pairs: [{ to: { node } }] } },
  ]);
});

test("a filter in front of n2 alone is mitigated unattended, and undo removes the keepalive", async () => {
  expect(await breakTunnels(["n2"])).toEqual([false, true, true]);
  const server = await serve(lab, { policy: { mode: "auto", playbooks: { "calico-ipip": { idle } } } });
  onTestFinished(() => server.stop());
  await server.alert({ alertname: "CalicoIpipTunnelGetsNoReplies", node: "n1" });
  const incident = await server.waitFor("mitigated");
  await quiet();
  expect(await ring()).toEqual([true, true, true]);

  await server.undo(incident);
  await server.waitFor("undone", incident.id);
  const everyPod = async () =>
    (await lab.kube.list("/api/v1/pods")).map(({ metadata }) => metadata.name).join();
  await expect.poll(everyPod).not.toContain("keepalive");
});

test("with a filter in front of every node, the keepalive holds, and is retired only once the filter is gone", async () => {
  expect(await breakTunnels(NODES)).toEqual([false, false, false]);
  const server = await serve(lab, { policy: { playbooks: { "calico-ipip": { idle, reviewAfter: "1s" } } } });
  onTestFinished(() => server.stop());
  await server.alert({ alertname: "PodsCannotTalk", node: "n1" });
  const waiting = await server.waitFor("awaiting-approval");
  await server.approve(waiting);
  await server.waitFor("mitigated", waiting.id);

  // A node that joins later, behind the filter too, gets a pod, and the others start pinging it.
  const late = await lab.addNode();
  await calico.settled();
  pods.push(await startPod(lab, late.name));
  await setProtocol4Filter(lab, [...NODES, late.name]);
  await expect.poll(async () => (await lab.kube.get(KEEPALIVE)).status.numberReady).toBe(4);
  await quiet();
  expect(await ring()).toEqual([true, true, true, true]);

  const early = await server.waitFor("awaiting-approval");
  expect(early.reviewOf).toBe(waiting.id);
  await server.approve(early);
  await expect
    .poll(async () => (await server.incident(early.id)).status, { timeout: 120_000 })
    .toBe("undone");
  await expect.poll(async () => (await lab.kube.get(KEEPALIVE)).status.numberReady).toBe(4);
  expect((await server.incident(waiting.id)).status).toBe("mitigated");

  await setProtocol4Filter(lab, []);
  const review = await server.waitFor("awaiting-approval");
  await server.approve(review);
  await server.waitFor("repaired", review.id);
  expect((await server.incident(waiting.id)).status).toBe("repaired");
  expect(await lab.kube.get(KEEPALIVE)).toBeUndefined();
  expect(await ring()).toEqual([true, true, true, true]);
  expect(await probePods(lab)).toEqual([]);
});
