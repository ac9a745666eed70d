import { expect, test } from "vitest";
import { blockAffinities } from "../../../shared/domain/facts/calico.ts";
import {
  calicoAllocations,
  cniConfigs,
  cniCredentials,
  hostLocalLeases,
  sandboxIds,
} from "../../../shared/domain/facts/cni-state.ts";
import { probePod } from "../../../shared/domain/facts/traffic.ts";
import { DAY, iso } from "../../../shared/domain/time.ts";
import { config, leases, networkFaults } from "../../support/network-faults.ts";
import {
  agents,
  cannotRead,
  crashing,
  drops,
  edits,
  flowing,
  has,
  lacks,
  mix,
  reads,
  refusesPods,
} from "../../support/network-scenes.ts";
import { benchOf, lookAlikes, proofsOf } from "./bench.ts";

const calico = config("10-calico.conflist", "calico");
const startsWith = (address: string) =>
  mix(
    flowing,
    reads(probePod, ({ node }) => ({ address: node === "n2" ? address : `10.128.${node[1]}.10`, mtu: 1450 })),
  );

lookAlikes("leftover-cni-config", [
  [
    "no peer has a route to its pods, which is no drift",
    mix(
      startsWith("10.88.0.4"),
      drops(({ address, from, side }) => side === "pod" && (from === "n2" || address === "10.88.0.4")),
      reads(cniConfigs, [config("00-podman.conflist", "bridge"), calico]),
    ),
    "approve",
  ],
  ["the first file names a plugin that is gone", {}, "approve"],
  [
    "it works, and gives foreign addresses",
    mix(startsWith("10.88.0.4"), reads(cniConfigs, [config("00-podman.conflist", "bridge"), calico])),
    "approve",
  ],
  [
    "an unknown plugin does that",
    mix(startsWith("10.88.0.4"), reads(cniConfigs, [config("00-cloud.conflist", "vendor-cni"), calico])),
    "healthy",
  ],
  ["that CNI is being installed", agents("cilium"), "healthy"],
  [
    "Multus sorts first",
    mix(
      agents("kube-multus-ds"),
      reads(cniConfigs, [
        config("00-multus.conf", "multus"),
        config("05-cilium.conflist", "cilium-cni"),
        calico,
      ]),
    ),
    "healthy",
  ],
  [
    "no other file would take over",
    reads(cniConfigs, [config("05-cilium.conflist", "cilium-cni")]),
    "healthy",
  ],
  ["the folder cannot be read", cannotRead(cniConfigs), "unsure"],
]);

test.each([
  [
    "fails",
    ({ address, from, side }) => side === "pod" && (from === "n2" || address === "10.88.0.4"),
    "wrong-pod-range",
  ],
  ["fails only at full size", ({ bytes }) => bytes > 1000, undefined],
  ["flows", () => false, undefined],
])("the CNI's own config gives foreign addresses, and their traffic %s", async (_, rule, cause) => {
  const bench = benchOf(
    networkFaults["leftover-cni-config"],
    startsWith("10.88.0.4"),
    drops(rule),
    reads(cniConfigs, [calico]),
  );
  const { findings, plan } = await bench.diagnose();
  expect([findings.find(({ playbook }) => playbook === "leftover-cni-config").cause, plan]).toEqual([
    cause,
    null,
  ]);
});

lookAlikes("cni-token-expired", [
  ["the token has expired", {}, "safe"],
  [
    "a right is missing",
    refusesPods("n2", 'connection is unauthorized: clusterinformations "default" is forbidden'),
    "healthy",
  ],
  ["it was renewed meanwhile", reads(cniCredentials, { writtenAt: Date.now() + DAY }), "healthy"],
  ["there is no kubeconfig", lacks(cniCredentials), "healthy"],
  ["the agent keeps crashing", crashing("calico-node", "n2"), "escalate"],
  ["the file cannot be read", cannotRead(cniCredentials), "unsure"],
]);

const pod = (name: string, status: object) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, namespace: "web", uid: name },
  spec: { nodeName: "n2" },
  status,
});
const event = (reason: string, involvedObject: object, message = "") => ({
  apiVersion: "v1",
  kind: "Event",
  metadata: { name: reason, namespace: "web" },
  ...{ reason, involvedObject, message, source: { host: "n2" }, lastTimestamp: iso(Date.now()) },
});

test.each([
  ["still waits", { phase: "Pending" }, "fault"],
  ["has started since", { phase: "Running", podIP: "10.128.2.7" }, "not-applicable"],
])("a patrol follows an event only to a pod that %s", async (_, status, verdict) => {
  const refused = event(
    "FailedCreatePodSandBox",
    { uid: "shop" },
    "connection is unauthorized: Unauthorized",
  );
  const patrol = { scene: { thorough: false } };
  const { findings } = await benchOf(
    networkFaults["cni-token-expired"],
    has(pod("shop", status), refused),
    patrol,
  ).diagnose();
  expect(findings.find(({ playbook }) => playbook === "cni-token-expired").verdict).toBe(verdict);
});

const owners = has(
  ...leases(0).map(({ address }) => pod(`pod-${address}`, { phase: "Running", podIP: address })),
);

/** A pool of four addresses, all of them taken by one pod. */
const calicoIpam = (owner: string) =>
  mix(
    flowing,
    refusesPods(
      "n2",
      "failed to request IPv4 addresses: Assigned 0 out of 1 requested IPv4 addresses; No more free affine blocks",
    ),
    edits("ippools", "default-pool", { spec: { cidr: "10.128.2.0/30" } }),
    reads(cniConfigs, [calico]),
    has(pod("shop", {}), {
      apiVersion: "crd.projectcalico.org/v1",
      kind: "IPAMBlock",
      metadata: { name: "10-128-2-0-30" },
      spec: {
        cidr: "10.128.2.0/30",
        allocations: [0, 1, 1, 1],
        attributes: [
          { secondary: { node: "n2", type: "vxlanTunnelAddress" } },
          { secondary: { namespace: "web", pod: owner, node: "n2" } },
        ],
      },
    }),
  );

lookAlikes("ipam-leaked", [
  ["two leases have no owner", {}, "approve"],
  ["crictl is missing, and no pod has the addresses", lacks(sandboxIds), "approve"],
  ["the runtime cannot be asked", cannotRead(sandboxIds), "unsure"],
  ["pods have them", mix(lacks(sandboxIds), owners), "healthy"],
  ["they are seconds old", reads(hostLocalLeases, leases(4000)), "healthy"],
  [
    "their sandboxes appear by the second reading",
    reads(sandboxIds, (_, again) => (again ? ["s2", "s3", "s4"] : [])),
    "healthy",
  ],
  ["a Calico block names a pod that is gone", calicoIpam("gone"), "escalate"],
  ["it names one that exists, and a tunnel", calicoIpam("shop"), "healthy"],
]);

test("ipam-leaked moves only the files without an owner", async () => {
  const { plan } = await benchOf(networkFaults["ipam-leaked"]).diagnose();
  expect(plan.steps[0].input).toMatchObject({
    folder: "/var/lib/cni/networks/pods",
    files: [{ name: "10.128.2.3" }, { name: "10.128.2.4" }],
  });
});

lookAlikes("ipam-exhausted", [
  ["every lease has an owner", {}, "escalate"],
  ["Calico's pool is full", calicoIpam("shop"), "escalate"],
  ["it is full of leaks", calicoIpam("gone"), "healthy"],
  [
    "it is disabled",
    mix(calicoIpam("shop"), edits("ippools", "default-pool", { spec: { disabled: true } })),
    "unsure",
  ],
]);

test("a node for which no range is left is exhaustion too", async () => {
  const unassigned = has(event("CIDRNotAvailable", { kind: "Node", name: "n3" }));
  const { finding } = await benchOf(
    { cluster: { cni: "none" } },
    flowing,
    agents("kube-flannel"),
    unassigned,
  ).diagnose();
  expect(finding).toMatchObject({ cause: "ipam-exhausted", about: ["n3"] });
});

test.each(["leftover-cni-config", "cni-token-expired", "ipam-leaked"] as const)(
  "the proof of %s fails while the fault lasts, and passes once it is gone",
  async (cause) => expect(await proofsOf(cause)).toEqual(["failed", "passed"]),
);

test.each([
  [3, "fault"],
  [0, "healthy"],
])("a node's pods get another node's addresses, and its own block has %i free", async (free, verdict) => {
  const { findings } = await benchOf(
    startsWith("10.128.3.77"),
    drops(({ address, from, side }) => side === "pod" && (from === "n2" || address === "10.128.3.77")),
    reads(cniConfigs, [calico]),
    reads(
      blockAffinities,
      [1, 2, 3].map((n) => ({ node: `n${n}`, cidr: `10.128.${n}.0/24` })),
    ),
    reads(calicoAllocations, [{ cidr: "10.128.2.0/24", used: 256 - free, free, orphans: [] }]),
  ).diagnose();
  expect(findings.find(({ playbook }) => playbook === "leftover-cni-config").verdict).toBe(verdict);
});
