// What people add to a stock install: network policies, a Windows node, and a tool that owns the CNI.
import { afterAll, describe, expect, test } from "vitest";
import { nodeOf, numberedHost } from "../../functions/demo/simulation/hosts.ts";
import { EXIT } from "../../functions/terminal/exit.ts";
import { clusterTarget } from "../../shared/domain/target.ts";
import { allParts } from "../support/all-parts.ts";
import { alarmsIn } from "../support/test-fault.ts";
import { faults } from "./faults.ts";
import { profiles } from "./profiles/index.ts";
import { object } from "./profiles/parts.ts";
import { recorder } from "./recording.ts";
import { simulateInstall } from "./simulate.ts";

const parts = await allParts();
afterAll(parts.close);

const injecting = (name: string) => faults.find((fault) => fault.name === name).inject;
const firewall = injecting("a firewall between the nodes drops the tunnel");
const causesOf = ({ rootCauses }) => rootCauses.map(({ finding }) => finding.cause);

function diagnose(name: string, changes, scene = {}) {
  const install = profiles.find((profile) => profile.name === name);
  const build = () =>
    simulateInstall(install, (world) => {
      for (const change of changes) change(world);
    }).cluster;
  return recorder(parts, { scene })(build(), build).diagnose();
}

const toProbe = ({ to, address }) => [to.at(10), to.at(11)].includes(address);

/** A default deny beside the probe pods. The filter stands in for the CNI, which lets a node reach its own pods. */
const denyingAllBut =
  (admits) =>
  ({ put, filters, cluster }) => {
    const spec = { podSelector: {}, policyTypes: ["Ingress", "Egress"] };
    const id = `${cluster.config.nodeAccess.namespace}/default-deny`;
    put(object("networking.k8s.io/v1", "NetworkPolicy", id, { spec }));
    filters.push((packet) =>
      packet.side === "pod" ? !admits(packet) : toProbe(packet) && packet.from !== packet.to,
    );
  };
const denyAll = denyingAllBut(() => false);
const admitProbes = denyingAllBut(
  (packet) => toProbe(packet) || packet.kind.startsWith("dns") || [443, 6443].includes(packet.port),
);

describe.each(["RKE2, Canal", "RKE2, Cilium", "Tigera operator, iptables", "k3s"])(
  "%s under a default-deny policy",
  (name) => {
    test("healthy, it is unsure and gives the policy that admits the probes", async () => {
      const diagnosis = await diagnose(name, [denyAll]);
      expect([diagnosis.exitCode, causesOf(diagnosis)]).toEqual([EXIT.unsure, []]);
      expect(JSON.stringify(diagnosis.findings)).toContain("name: kubemend-probes");
    });

    test("a blocked tunnel is named only with IP-in-IP, which is tested between the hosts", async () => {
      const diagnosis = await diagnose(name, [denyAll, firewall]);
      expect([diagnosis.exitCode, causesOf(diagnosis)]).toEqual(
        name.startsWith("Tigera") ? [EXIT.failed, ["tunnel-blocked"]] : [EXIT.unsure, []],
      );
    });

    test("with the probes admitted, it is healthy", async () => {
      const { exitCode, findings } = await diagnose(name, [admitProbes]);
      expect(exitCode, alarmsIn(findings).join("\n")).toBe(EXIT.ok);
    });

    test("with the probes admitted, a blocked tunnel is named", async () => {
      expect(causesOf(await diagnose(name, [admitProbes, firewall]))).toEqual(["tunnel-blocked"]);
    });
  },
);

describe("a Windows node", () => {
  function addWindows({ put }) {
    const node = nodeOf({ ...numberedHost(4), name: "win1" });
    node.metadata.labels["kubernetes.io/os"] = "windows";
    node.status.nodeInfo.operatingSystem = "windows";
    put(node);
  }

  test("leaves the cluster healthy, and is listed as not checked", async () => {
    const { exitCode, findings } = await diagnose("RKE2, Calico", [addWindows]);
    expect(exitCode, alarmsIn(findings).join("\n")).toBe(EXIT.ok);
    expect(findings.flatMap(({ warnings = [] }) => warnings)).toContain("Not checked. Windows nodes: win1.");
  });

  test("gets no Linux commands when it is short of disk", async () => {
    const conditions = [
      { type: "Ready", status: "True" },
      { type: "DiskPressure", status: "True" },
    ];
    const full = ({ objects }) => objects.edit("nodes", "win1", { status: { conditions } });
    const { rootCauses } = await diagnose("RKE2, Calico", [addWindows, full]);
    expect(rootCauses).toMatchObject([{ finding: { cause: "disk-pressure" }, plan: null }]);
    const { instructions, permanentFix } = rootCauses[0].finding;
    expect(instructions).toContain("Get-Volume");
    expect(`${instructions} ${permanentFix}`).not.toMatch(/journal|\/var/);
  });

  test("is not called healthy when it is asked about", async () => {
    const targets = [{ ...clusterTarget("simulated"), kind: "node", name: "win1" }];
    const { exitCode, findings } = await diagnose("RKE2, Calico", [addWindows], { targets });
    expect(exitCode).toBe(EXIT.unsure);
    expect(alarmsIn(findings).join("\n")).toContain("win1 runs Windows");
  });
});

test.each([
  ["Argo CD", { annotations: { "argocd.argoproj.io/tracking-id": "cni:apps/DaemonSet:kube-flannel/x" } }],
  ["kapp", { labels: { "kapp.k14s.io/app": "1700000000000000000" } }],
])("a DaemonSet that %s owns is not edited", async (owner, metadata) => {
  const own = ({ objects, install }) => objects.edit("daemonsets", install.agent, { metadata });
  const { rootCauses } = await diagnose("kubeadm, Flannel", [own, injecting("wrong-interface")]);
  expect(rootCauses).toMatchObject([{ finding: { cause: "wrong-interface" }, plan: null }]);
  expect(JSON.stringify(rootCauses[0].finding.instructions)).toContain(owner);
});
