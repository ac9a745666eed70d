import Database from "better-sqlite3";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { kubemend, probePods, serve, writeConfig, writes } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { startMonitoring } from "./harness/monitoring.ts";
import { startTraffic } from "./harness/pods.ts";
import { kubeconfigWithRules } from "./harness/rbac.ts";
import { installCalico } from "./stand-ins/calico/install.ts";
import { calicoApi } from "./stand-ins/calico/objects.ts";

// The tests share one cluster and run in order. Felix is a stand-in; the rest, and the traffic, are real.
const felixDefault = `${calicoApi}/felixconfigurations/default`;
const theRepair = "patch felixconfigurations/default";
const alertAbout = (node: string) => ({ alertname: "CalicoVxlanDeviceMissing", node });
const vxlanFinding = ({ findings }) => findings.find(({ playbook }) => playbook === "calico-vxlan");

let lab, calico, traffic;
beforeAll(async () => {
  lab = await startLab();
});
afterAll(() => lab?.stop());

/** Gives a function that lists what kubemend has written since. */
function watchWrites() {
  const before = writes(lab).length;
  return () => writes(lab).slice(before);
}

async function serveForTest(config: object) {
  const server = await serve(lab, config);
  onTestFinished(() => server.stop("SIGKILL"));
  return server;
}

async function breakVxlan() {
  await calico.setVxlanEnabled(false);
  expect(await traffic.state()).toBe("broken");
}

async function expectAlertToChangeNothing(status: string) {
  const written = watchWrites();
  const server = await serveForTest({ policy: { mode: "auto" } });
  await server.alert(alertAbout("n1"));
  const incident = await server.waitFor(status);
  expect(incident.plan).toBeNull();
  expect(written()).toEqual([]);
  expect(await probePods(lab)).toEqual([]);
  return incident;
}

test("on a cluster without Calico, the alert changes nothing and says why", async () => {
  const incident = await expectAlertToChangeNothing("escalated");
  expect(vxlanFinding(incident)).toMatchObject({
    verdict: "not-applicable",
    summary: expect.stringContaining("Calico"),
  });
  expect(incident.findings[0].cause).toBe("no-cni");
});

describe("with Calico", () => {
  let monitoring, alerted;
  beforeAll(async () => {
    calico = await installCalico(lab);
    traffic = await startTraffic(lab);
    // It starts again when its test comes. Until then Alertmanager keeps trying to reach it.
    alerted = await serve(lab, { policy: { mode: "auto" } });
    await alerted.stop();
    monitoring = await startMonitoring(lab, "calico-vxlan", {
      url: alerted.url,
      token: alerted.tokens.sender,
    });
  });

  test("on a healthy cluster, the alert changes nothing and says why", async () => {
    expect(await traffic.state()).toBe("flowing");
    const incident = await expectAlertToChangeNothing("no-action");
    expect(incident.outcome).toBe("healthy");
    expect(vxlanFinding(incident).verdict).toBe("healthy");
    expect(await monitoring.query("ALERTS")).toEqual([]);
  });

  describe("while Felix has VXLAN off", () => {
    // The rule waits a minute before it fires, so the tests that repair nothing come first.
    let written;
    beforeAll(async () => {
      await breakVxlan();
      written = watchWrites();
    });

    test("diagnose needs only a kubeconfig to name the cause and the fix", async () => {
      const { code, stdout } = await kubemend(lab, ["diagnose"]);
      expect(stdout).toMatch(/vxlanEnabled.*FelixConfiguration default/);
      expect(stdout).toContain("vxlan.calico");
      expect(stdout).toContain("calico_vxlan_mode");
      expect(code).toBe(1);
      expect(await probePods(lab)).toEqual([]);
    });

    test("diagnose without the right to read Calico's objects is unsure, and names the right", async () => {
      const rules = [
        { apiGroups: ["", "apps", "coordination.k8s.io"], resources: ["*"], verbs: ["get", "list"] },
      ];
      const kubeconfig = await kubeconfigWithRules(lab, "no-calico", rules);
      const { code, json, stderr } = await kubemend(lab, ["diagnose", "--json", "--kubeconfig", kubeconfig]);
      expect(vxlanFinding(json())).toMatchObject({
        verdict: "unsure",
        remedy: expect.stringMatching(/Grant "list" on \w+\.crd\.projectcalico\.org/),
      });
      expect(json().plan).toBeNull();
      expect(stderr).not.toMatch(/^\s+at /m);
      expect(code).toBe(3);
    });

    test("diagnose with an image that cannot be pulled is unsure, and names the likely cause", async () => {
      const image = "lab.invalid/missing:1";
      const { code, json } = await kubemend(lab, ["diagnose", "--json", "--image", image]);
      const finding = vxlanFinding(json());
      expect(finding).toMatchObject({ verdict: "unsure", cause: "vxlan-disabled" });
      expect(JSON.stringify(finding)).toContain(image);
      expect(json().plan).toBeNull();
      expect(code).toBe(3);
      expect(await probePods(lab)).toEqual([]);
    });

    test("observe mode makes the plan and changes nothing", async () => {
      const server = await serveForTest({ policy: { mode: "observe" } });
      await server.alert(alertAbout("n2"));
      const incident = await server.waitFor("no-action");
      expect(incident).toMatchObject({ outcome: "observed", plan: { steps: [{ action: "set-field" }] } });
      expect(written()).toEqual([]);
    });

    test("an object that Helm owns gets the change to make at its source, and no edit even in auto mode", async () => {
      const mark = (release: string | null) =>
        lab.kube.patch(felixDefault, { metadata: { annotations: { "meta.helm.sh/release-name": release } } });
      await mark("calico");
      onTestFinished(() => mark(null));
      const server = await serveForTest({ policy: { mode: "auto" } });
      await server.alert(alertAbout("n3"));
      const { plan } = await server.waitFor("awaiting-approval");
      expect(plan).toMatchObject({ risk: "approve", ends: "mitigated" });
      expect(plan.permanentFix).toMatch(/values of the Helm release calico.*vxlanEnabled: true/);
      expect(written()).toEqual([]);
    });

    test("Prometheus's alerts about three nodes, delivered by Alertmanager, lead to one proved repair", async () => {
      await expect.poll(() => monitoring.query('ALERTS{alertstate="firing"}')).toHaveLength(3);
      expect(await traffic.state()).toBe("broken");
      await alerted.start();

      const incident = await alerted.waitFor("repaired");
      expect(await traffic.state()).toBe("flowing");
      expect(incident.findings[0]).toMatchObject({
        cause: "vxlan-disabled",
        subject: { kind: "FelixConfiguration", name: "default" },
      });
      const nodesOfItsSignals = async () =>
        (await alerted.signals()).filter((s) => s.incidentId === incident.id).map((s) => s.target.name);
      await expect.poll(async () => new Set(await nodesOfItsSignals())).toEqual(new Set(["n1", "n2", "n3"]));
      expect((await alerted.incidents()).filter(({ mergedInto }) => !mergedInto)).toHaveLength(1);
      expect(written()).toEqual([theRepair]);
      expect(await probePods(lab)).toEqual([]);
      await monitoring.stop();
    });
  });

  test("that incident and its journal survive a restart, and audit verify notices tampering", async () => {
    const { id } = await alerted.waitFor("repaired");
    const journal = await alerted.journal(id);
    expect(journal.map(({ type }) => type)).toEqual(
      expect.arrayContaining(["opened", "diagnosed", "step-intent", "step-done", "proof", "closed"]),
    );
    await alerted.stop("SIGKILL");
    await alerted.start();
    expect((await alerted.incident(id)).status).toBe("repaired");
    expect((await alerted.journal(id)).slice(0, journal.length)).toEqual(journal);
    expect((await alerted.cli("audit", "verify")).code).toBe(0);
    expect(await alerted.stop()).toBe(0);

    async function verifyAfter(statement: string) {
      const { config, configFile } = writeConfig(lab);
      const [original, copy] = [alerted.config, config].map(({ store }) => store.url.replace("sqlite:", ""));
      const source = new Database(original);
      await source.backup(copy);
      source.close();
      const database = new Database(copy);
      expect(database.prepare(statement).run(journal[2].hash).changes).toBe(1);
      database.close();
      return (await kubemend(lab, ["audit", "verify", "--config", configFile])).code;
    }
    expect(await verifyAfter("update journal set actor = actor where hash = ?")).toBe(0);
    expect(await verifyAfter("update journal set actor = 'someone else' where hash = ?")).toBe(1);
    expect(await verifyAfter("delete from journal where hash = ?")).toBe(1);
  });

  test("approve mode waits for the right hash, and undo restores the earlier state exactly", async () => {
    await breakVxlan();
    const { spec, metadata } = await lab.kube.get(felixDefault);
    const written = watchWrites();
    const server = await serveForTest({ policy: { mode: "approve" } });
    await server.alert(alertAbout("n1"));
    const incident = await server.waitFor("awaiting-approval");

    const wrong = { planHash: "0".repeat(incident.plan.hash.length) };
    expect((await server.request("POST", `/api/v1/incidents/${incident.id}/approve`, wrong)).status).toBe(
      409,
    );
    expect(written()).toEqual([]);

    expect((await server.cli("approve", incident.id, "--plan", incident.plan.hash)).code).toBe(0);
    await server.waitFor("repaired", incident.id);
    expect(await traffic.state()).toBe("flowing");

    expect((await server.cli("undo", incident.id)).code).toBe(0);
    await server.waitFor("undone", incident.id);
    const restored = await lab.kube.get(felixDefault);
    expect(restored.spec).toEqual(spec);
    expect(restored.metadata.annotations).toEqual(metadata.annotations);
    expect(written()).toEqual([theRepair, theRepair]);
  });

  test("with no alert at all, the patrol makes the same repair", async () => {
    await calico.settled();
    expect(await traffic.state()).toBe("broken");
    const written = watchWrites();
    const server = await serveForTest({ policy: { mode: "auto" }, patrol: { every: "5m" } });
    const incident = await server.waitFor("repaired");
    expect(incident.findings[0].cause).toBe("vxlan-disabled");
    expect(await traffic.state()).toBe("flowing");
    expect(written()).toEqual([theRepair]);
    await expect.poll(() => probePods(lab)).toEqual([]);
  });

  test("on an IPIP cluster, where VXLAN is off by design, the alert changes nothing and says why", async () => {
    await lab.kube.patch(felixDefault, { spec: { vxlanEnabled: false } });
    await calico.setEncapsulation("ipip");
    expect(await traffic.state()).toBe("flowing");
    const incident = await expectAlertToChangeNothing("no-action");
    expect(vxlanFinding(incident)).toMatchObject({
      verdict: "not-applicable",
      summary: expect.stringMatching(/pool.*VXLAN/i),
    });
  });
});
