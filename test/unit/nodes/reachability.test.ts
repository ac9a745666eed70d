import { expect, test } from "vitest";
import { failed, present } from "../../../shared/domain/evidence.ts";
import { kubeletCallError } from "../../../shared/domain/facts/node-health.ts";
import { probePod } from "../../../shared/domain/facts/traffic.ts";
import { units } from "../../../shared/domain/facts/units.ts";
import { cannotRead, drops, edits, flowing, mix, reads } from "../../support/network-scenes.ts";
import { UNKNOWN } from "../../support/sick-nodes.ts";
import { diagnoseWithAll, testFault } from "../../support/test-fault.ts";

const noExecOnN2 = {
  answers: [
    [
      probePod,
      ({ node }) =>
        node === "n2"
          ? { ...failed("error dialing backend", "Check the kubelet."), transient: true }
          : present({ address: `10.128.${node[1]}.10`, mtu: 1450 }),
    ],
  ],
};
const callFails = (error) =>
  reads(kubeletCallError, `Get "https://n2:10250/containerLogs/kube-system/a/b": dial tcp${error}`);
const unresolved = mix(flowing, noExecOnN2, callFails(": lookup n2: no such host"));

testFault("kubelet-calls-fail", {
  fault: unresolved,
  expected: "escalate",
  lookAlikes: [
    ["its logs can be read", reads(kubeletCallError, null), "healthy"],
    ["its port is closed", callFails(" 198.18.0.12:10250: i/o timeout"), "not-applicable"],
    ["a proxy is dialled in its place", callFails(" 203.0.113.9:3128: i/o timeout"), "not-applicable"],
    ["kubemend may not read logs", cannotRead(kubeletCallError), "not-applicable"],
  ],
});

test.each([
  ["cannot resolve the node's name, n2", {}],
  ["n2 resolves to 203.0.113.9", callFails(" 203.0.113.9:10250: connect: no route to host")],
])("the API server's call to a kubelet fails: %s", async (summary, piece) => {
  const { findings } = await diagnoseWithAll(mix(unresolved, piece));
  expect(findings.find(({ cause }) => cause === "kubelet-calls-fail").summary).toContain(summary);
});

const toN2 = ({ address }) => address === "198.18.0.12";

test.each([
  ["answers no peer", drops(toN2), "fault", "node-unreachable"],
  [
    "answers no peer on a patrol",
    mix(drops(toN2), { scene: { thorough: false } }),
    "fault",
    "node-unreachable",
  ],
  ["answers one peer", drops((check) => toN2(check) && check.from === "n1"), "unsure", "kubelet-stopped"],
  [
    "refuses the kubelet's port",
    drops((check) => toN2(check) && (check.kind === "icmp" || "refused")),
    "unsure",
    "kubelet-stopped",
  ],
  ["is as silent as every node", drops(({ side }) => side === "host"), "unsure", "kubelet-stopped"],
])("a node that cannot be read, and %s", async (_, traffic, verdict, cause) => {
  const silent = edits("nodes", "n2", { status: { conditions: [{ type: "Ready", ...UNKNOWN }] } });
  const { findings } = await diagnoseWithAll(mix(silent, cannotRead(units), traffic));
  expect(findings.find(({ playbook }) => playbook === "kubelet-stopped")).toMatchObject({ verdict, cause });
});
