// Whole diagnoses of simulated clusters that are larger than the sample.
import { expect, onTestFinished, test } from "vitest";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { printed } from "../../../functions/demo/simulation/commands.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { openOneShot } from "../../../functions/hosts/one-shot.ts";
import { blameLoss, exceedsTolerance } from "../../../functions/playbooks/lib/network/loss.ts";
import { exitCodeFor } from "../../../functions/terminal/exit.ts";
import { incidentView } from "../../../functions/views/incident.ts";
import { Config } from "../../../shared/config/schema.ts";

const numbers = (most) => Array.from({ length: most }, (_, index) => index + 1);
const numberOf = (address) => Number(address.split(".")[2]);
const isUsers = (address) => Number(address.split(".")[3]) >= 30;

const podOn = (number, { namespace = "shop", last = 30, spec = {}, status = {} } = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: `web-${number}-${last}`, namespace },
  spec: { nodeName: `n${number}`, ...spec },
  status: { phase: "Running", podIP: `10.128.${number}.${last}`, ...status },
});

/** `loss` gives the share that is lost from a node's number to an address. With 1 nothing at all gets through. */
function clusterOf(
  nodes,
  { pods = numbers(nodes).map((n) => podOn(n)), loss = (_from, _address) => 0 } = {},
) {
  const cluster = simulateCluster({ nodes });
  for (const pod of pods) cluster.objects.put(pod);
  const { network } = cluster;
  const reaches = network.reaches.bind(network);
  const lossTo = (node, address) => (address.startsWith("10.") ? loss(Number(node.slice(1)), address) : 0);
  network.reaches = (node, address) => lossTo(node, address) < 1 && reaches(node, address);
  cluster.commands.push(({ host, argv: [, , , name, ...addresses] }) => {
    if (name !== "kubemend-ping-runs") return undefined;
    const answered = (address) => Math.round(100 * (1 - lossTo(host.name, address)));
    return printed(
      addresses.map((to, index) => `${index} 100 packets transmitted, ${answered(to)} received`).join("\n"),
    );
  });
  return cluster;
}

const around = (node, share) => (from, address) =>
  from !== numberOf(address) && [from, numberOf(address)].includes(node) ? share : 0;

async function diagnose(cluster, request = {}) {
  const oneShot = await openOneShot(Config.parse({}), { fleet: fleetOf(cluster) });
  onTestFinished(oneShot.close);
  const report = await oneShot.diagnose({ target: { kind: "cluster" }, ...request });
  return {
    ...report,
    ...incidentView(report),
    exitCode: exitCodeFor(report.findings),
    faults: report.findings.filter(({ verdict, explainedBy }) => verdict === "fault" && !explainedBy),
    probed: new Set(cluster.probePods.started.map((pod) => pod.split("/")[1])),
  };
}

test.each(["etcd-down", "etcd-no-space"])(
  "%s, asked for by name, does not pass a cluster whose control plane it cannot see",
  async (playbook) => {
    const { exitCode, findings } = await diagnose(clusterOf(3), { playbook });
    expect([exitCode, findings]).toMatchObject([3, [{ playbook, verdict: "unsure" }]]);
  },
);

test("a healthy cluster is covered from three nodes, and users' pods get nothing but pings", async () => {
  const cluster = clusterOf(40);
  const { exitCode, coverage, headline, probed } = await diagnose(cluster);
  expect([exitCode, probed.size]).toEqual([0, 3]);
  expect(coverage).toEqual({ nodes: 40, tested: 40, notChecked: [] });
  expect(headline).toBe("Found nothing wrong with cluster simulated. Traffic was tested on all 40 nodes.");
  const toUsers = cluster.commandLog.filter((line) => /10\.128\.\d+\.30\b/.test(line));
  expect(toUsers.map((line) => line.includes("kubemend-ping-runs"))).toEqual([true, true, true]);
});

test.each(numbers(6))("n%i of six is cut off, and is found with or without a pod to ping", async (node) => {
  for (const pods of [undefined, []]) {
    const { faults } = await diagnose(clusterOf(6, { pods, loss: around(node, 1) }));
    expect(faults.map(({ subject }) => subject)).toMatchObject([{ kind: "Node", name: `n${node}` }]);
  }
});

test.each([undefined, "ip-forward-off"])(
  "the cause on a suspect is found, with --playbook %s",
  async (playbook) => {
    const cluster = clusterOf(40, { loss: (from, to) => (to.endsWith(".0") ? 0 : around(17, 1)(from, to)) });
    cluster.commands.push(({ host, argv }) =>
      host.name === "n17" && argv[3] === "kubemend-sysctls"
        ? printed("net/ipv4/ip_forward:0\nnet/ipv4/conf/vxlan.calico/forwarding:0")
        : undefined,
    );
    const { faults, plan, probed } = await diagnose(cluster, { playbook });
    expect(faults).toMatchObject([{ cause: "ip-forward-off", subject: { name: "n17" } }]);
    expect(plan.steps).toMatchObject([{ summary: "Set net.ipv4.ip_forward to 1 on n17" }]);
    expect(probed.size).toBeLessThanOrEqual(4);
  },
);

test.each([3, 40])(
  "among %i nodes, a loss of one in fifty is laid at the node that the pairs share",
  async (nodes) => {
    const { faults } = await diagnose(clusterOf(nodes, { loss: around(2, 0.02) }));
    expect(faults).toMatchObject([
      {
        cause: "packet-loss",
        subject: { kind: "Node", name: "n2" },
        summary: expect.stringContaining("2.0%"),
      },
    ]);
  },
);

test.each([
  ["silences", 1],
  ["drops a share of the pings to", 0.1],
])("no node is blamed for what %s one user's pod", async (_, share) => {
  const loss = (_from, to) => (to === "10.128.17.30" ? share : 0);
  const { exitCode, coverage, probed } = await diagnose(clusterOf(40, { loss }));
  expect([exitCode, coverage.tested, probed.has("n17")]).toEqual([0, 40, true]);
});

test("where a policy silences every user's pod, the rest is not checked, and a dead tunnel is still found", async () => {
  const policy = (_from, to) => (isUsers(to) ? 1 : 0);
  const { exitCode, coverage, headline, warnings } = await diagnose(clusterOf(40, { loss: policy }));
  expect([exitCode, coverage.tested, coverage.notChecked.length]).toEqual([0, 6, 34]);
  expect(headline).toContain("on 6 of 40 nodes, and not on n");
  expect(warnings.join()).toContain("as they do under a network policy");

  const loss = (from, to) => policy(from, to) || around(17, 1)(from, to);
  expect((await diagnose(clusterOf(40, { loss }))).faults).toMatchObject([{ subject: { name: "n17" } }]);
});

test("a pod of another namespace stands in for a silent one", async () => {
  const pods = numbers(40).flatMap((n) => [podOn(n), podOn(n, { namespace: "open", last: 31 })]);
  const loss = (_from, to) => (to.endsWith(".30") ? 1 : 0);
  const { coverage, probed } = await diagnose(clusterOf(40, { pods, loss }));
  expect([coverage.tested, probed.size]).toEqual([40, 3]);
});

test.each([
  ["run on the host's network", { spec: { hostNetwork: true } }],
  ["have ended", { status: { phase: "Succeeded" } }],
])("pods that %s are not pinged, and count for nothing", async (_, change) => {
  const cluster = clusterOf(10, { pods: numbers(10).map((n) => podOn(n, change)) });
  const { exitCode, coverage, warnings } = await diagnose(cluster);
  expect([exitCode, coverage.tested]).toEqual([0, 6]);
  expect(warnings.join()).toContain("No pod could be pinged on n");
  expect(cluster.commandLog.join()).not.toMatch(/\.30\b/);
});

test("an image that cannot send runs of pings leaves nodes unchecked, and a healthy cluster healthy", async () => {
  const cluster = clusterOf(10);
  cluster.commands.push(({ argv }) =>
    argv[3] === "kubemend-ping-runs"
      ? printed("0 ping: cannot flood; minimal interval allowed for user is 200ms")
      : undefined,
  );
  const { exitCode, coverage, warnings } = await diagnose(cluster);
  expect([exitCode, coverage.tested]).toEqual([0, 6]);
  expect(warnings.join()).toContain("cannot flood");
});

test("--api-only covers no node", async () => {
  const { coverage, headline, probed } = await diagnose(clusterOf(4), { apiOnly: true });
  expect([coverage, probed.size]).toEqual([{ nodes: 4, tested: 0, notChecked: ["n1", "n2", "n3", "n4"] }, 0]);
  expect(headline).toContain("No node's traffic was tested.");
});

test("a cause of the whole cluster spares the sweep", async () => {
  const cluster = clusterOf(10);
  cluster.setVxlanEnabled(false);
  const { faults, coverage } = await diagnose(cluster);
  expect(faults).toMatchObject([{ cause: "vxlan-disabled" }]);
  expect(cluster.commandLog.join()).not.toContain("kubemend-ping-runs");
  expect(coverage.nodes).toBe(10);
  expect(coverage.tested).toBeLessThanOrEqual(3);
});

// With a mean of 2, the binomial tail is 0.00108 from 8 losses, and 0.00023 from 9.
test.each([
  [0, false],
  [8, false],
  [9, true],
  [990, true],
])("whether %i lost of 1,000 is more than is tolerated", (lost, exceeds) => {
  expect(exceedsTolerance({ sent: 1000, answered: 1000 - lost })).toBe(exceeds);
});

test.each([
  ["one node", "ab ac ad ae", ["a"]],
  ["one node, though a pair got lucky", "ab ac ad", ["a"]],
  ["two nodes", "ab ac ad ae bc bd be", ["a", "b"]],
  ["one pair", "ab", [undefined]],
  ["every pair", "ab ac ad ae bc bd be cd ce de", [undefined]],
  ["no pair", "", []],
])("blame for the loss of %s", (_, lossy, nodes) => {
  const pairs = "ab ac ad ae bc bd be cd ce de".split(" ").map((ends) => ({
    ends: [...ends],
    family: "IPv4",
    sent: 1000,
    answered: lossy.includes(ends) ? 980 : 999,
  }));
  expect(blameLoss(pairs).map(({ node }) => node)).toEqual(nodes);
});
