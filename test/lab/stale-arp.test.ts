// Real: the API server, Cluster API's CRDs, sshd, kubeadm's discovery, and ARP. Stand-ins: the controllers, the
// gateway and Cloud Director's API. No test here sends an alert.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { cloudDirectorStandIn } from "../stand-ins/cloud-director.ts";
import { kubemend, serve, writeConfig, writes } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { sh, until } from "./harness/process.ts";
import { hostKeyFile } from "./harness/sshd.ts";
import { EXPIRED_TOKEN } from "./stand-ins/cluster-api/bootstrap.ts";
import { installClusterApi } from "./stand-ins/cluster-api/provider.ts";
import { HOLD_SECONDS, startSegment } from "./stand-ins/cluster-api/segment.ts";

const GRACE_MS = 3000;
let subnet = 0;

/** A management cluster with kubemend watching it. Each test adds a workload cluster on a segment of its own. */
async function startSite(provider, config = {}) {
  const lab = await startLab({ nodes: 0, apiServerFlags: { "enable-bootstrap-token-auth": true } });
  const clusterApi = await installClusterApi(lab, provider);
  const server = await serve(lab, {
    cluster: { clusterApi: true, nodeAccess: clusterApi.nodeAccess },
    policy: { playbooks: { "stale-arp": { mode: "auto", joinGrace: `${GRACE_MS}ms` } } },
    ...config,
  });

  /** The newest incident about the Machine, once it satisfies `wanted`. */
  async function incidentOf(machine, wanted) {
    let seen;
    const look = async () => {
      seen = (await server.incidents()).find(
        ({ target, mergedInto }) => target.name === machine.name && !mergedInto,
      );
      return seen && wanted(seen) && seen;
    };
    return until(`the incident of ${machine.name}`, look, 90_000).catch((cause) => {
      throw new Error(JSON.stringify(seen ?? "No incident", null, 1), { cause });
    });
  }

  /** Once kubemend ties an Event of the Machine to its Node, it has noted the address too. */
  function remembered({ namespace, name: machine }) {
    // Events and Machines come by separate watches, so the first Event may overtake the Node.
    return until(`kubemend to see ${machine}`, async () => {
      if ((await server.signals()).some(({ labels }) => labels.node === machine)) return true;
      const involvedObject = { kind: "Machine", namespace, name: machine };
      const metadata = { namespace, generateName: `${machine}.` };
      await lab.kube.create({
        apiVersion: "v1",
        kind: "Event",
        reason: "SuccessfulSetNodeRef",
        metadata,
        involvedObject,
      });
      return false;
    });
  }

  /** Its address .20 has just been freed by a Machine that the gateway still remembers. */
  async function rollingCluster(name: string, { direct = false } = {}) {
    const segment = await startSegment(lab, `198.${direct ? 19 : 18}.${64 + ++subnet}`, { direct });
    const cluster = await clusterApi.addCluster(name, segment);
    const addMachine = (suffix: string, last: number, options?) =>
      cluster.addMachine(`${name}-${suffix}`, segment.address(last), options);
    const addJoined = async (suffix: string, last: number) => {
      const machine = await addMachine(suffix, last, { joined: true });
      await remembered(machine);
      return machine;
    };
    const [old] = await Promise.all([addJoined("old", 20), direct || addJoined("neighbour", 10)]);
    await old.remove();
    return { segment, cluster, addMachine, old, address: segment.address(20) };
  }

  /** Shows the gateway silent, lets kubemend at it, and shows traffic flowing and the Machine joined. */
  async function repairs(
    { segment, addMachine, address },
    suffix: string,
    previousMac: string,
    prepare = (_guest) => {},
  ) {
    let answered;
    const machine = await addMachine(suffix, 20, {
      join: {},
      async beforeObjects(guest) {
        expect(await segment.answers(guest)).toBe(false);
        expect(await segment.entry(address)).toBe(previousMac);
        prepare(guest);
        const ping = [
          "ping",
          "-c",
          "1",
          "-i",
          "0.05",
          "-w",
          String(HOLD_SECONDS / 4),
          segment.gatewayAddress,
        ];
        answered = guest.attempt(ping).then(({ code }) => ({ code, at: Date.now() }));
      },
    });
    await incidentOf(machine, ({ status }) => status === "verifying");
    const { code, at } = await answered;
    expect(code).toBe(0);
    expect(await segment.entry(address)).toBe(machine.guest.mac);
    const seconds = (at - machine.createdAt - GRACE_MS) / 1000;
    console.log(
      `${machine.name}: the gateway answered ${seconds.toFixed(1)} s after the grace, 1/${Math.floor(HOLD_SECONDS / seconds)} of its ${HOLD_SECONDS} s`,
    );

    await machine.joins();
    const incident = await incidentOf(machine, ({ status }) => status !== "verifying");
    expect(incident).toMatchObject({
      status: "repaired",
      target: { kind: "machine", cluster: machine.namespace },
      plan: { steps: [{ action: "announce-address", input: { nic: "ens224" } }] },
      proof: { result: "passed" },
    });
    expect(incident.findings[0]).toMatchObject({ playbook: "stale-arp", cause: "stale-gateway-arp" });
    return { machine, incident, evidence: incident.findings[0].evidence.join("\n") };
  }

  return { lab, clusterApi, server, incidentOf, rollingCluster, repairs };
}

// Most of the time goes in kubeadm's pauses, so the two providers run side by side, each on its own API server.
describe.concurrent("on vSphere", () => {
  let site: Awaited<ReturnType<typeof startSite>>;
  beforeAll(async () => {
    site = await startSite("vsphere");
  });
  afterAll(() => site.lab.stop());

  test.sequential("repairs three Machines running on one address, through a jump host", async () => {
    const rollout = await site.rollingCluster("rollout");
    let previous = rollout.old;
    for (const suffix of ["a", "b", "c"]) {
      const { machine, evidence } = await site.repairs(rollout, suffix, previous.guest.mac);
      expect(evidence).toContain("reached through rollout-neighbour");
      expect(evidence).toContain(`${previous.name} (${previous.guest.mac}) held ${rollout.address}`);
      await machine.remove();
      previous = machine;
    }
    expect(writes(site.lab)).toEqual([]);
  });

  test.sequential("repairs directly, and its permanent fix cures the next Machine at boot", async () => {
    const direct = await site.rollingCluster("direct", { direct: true });
    const { machine, incident, evidence } = await site.repairs(direct, "a", direct.old.guest.mac);
    expect(evidence).toContain("reached directly");

    const silent = async () => {
      const { findings } = (await kubemend(site.lab, ["diagnose", "--api-only", "--json"])).json();
      return (
        findings.find(({ playbook }) => playbook === "stale-arp").table?.rows.map(([template]) => template) ??
        []
      );
    };
    expect(await silent()).toContain("direct/workers");
    const command = incident.plan.permanentFix.split("\n").at(-1);
    await sh(command, { env: { KUBECONFIG: site.lab.labKubeconfig, HOME: site.lab.dir } });
    expect(await silent()).not.toContain("direct/workers");

    const [first, ...others] = (await site.lab.kube.get(direct.cluster.templatePath)).spec.template.spec
      .preKubeadmCommands;
    expect(others).toEqual(["swapoff -a"]);
    await machine.remove();
    const next = await direct.segment.addHost("next", direct.address);
    expect(await direct.segment.answers(next)).toBe(false);
    await next.sh(first);
    expect(await direct.segment.answers(next)).toBe(true);
  });

  test.sequential("announces nothing when another host has the address", async () => {
    const { segment, addMachine, address, old } = await site.rollingCluster("twice");
    const squatter = await segment.addHost("squatter", address);
    const machine = await addMachine("a", 20, { join: {} });

    const incident = await site.incidentOf(machine, ({ status }) => status === "escalated");
    expect(incident).toMatchObject({ plan: null, summary: expect.stringContaining(squatter.mac) });
    expect(incident.findings[0].cause).toBe("duplicate-ip");
    expect(await segment.announcements()).toBe(0);
    expect(await segment.entry(address)).toBe(old.guest.mac);
  });

  test.sequential("announces nothing for an expired token, and replaces the Machine once that is approved", async () => {
    const { segment, addMachine, address } = await site.rollingCluster("token");
    await segment.forget(address);
    const failed = await addMachine("a", 20, {
      join: { token: EXPIRED_TOKEN, discovery: "1s" },
      beforeObjects: ({ kubeadm }) => until("kubeadm to give up", kubeadm.ended),
    });

    const incident = await site.incidentOf(failed, ({ status }) => status === "awaiting-approval");
    expect(incident.findings[0]).toMatchObject({
      cause: "bootstrap-token-expired",
      summary: expect.stringContaining("old999 has expired"),
    });
    expect(JSON.stringify([incident, site.server.log()])).not.toContain(EXPIRED_TOKEN);
    expect(await site.lab.kube.get(failed.path)).toBeDefined();

    await site.server.approve(incident);
    await until("the Machine to be deleted", async () => !(await site.lab.kube.get(failed.path)));
    await failed.remove();
    await (await addMachine("b", 21, { join: {} })).joins();
    await site.server.waitFor("repaired", incident.id);
    expect(await segment.announcements()).toBe(0);
    expect(writes(site.lab).filter((write) => !write.includes("events/"))).toEqual([
      "delete machines/token-a",
    ]);
  });

  test.sequential("catches up on a rollout that it missed, across a restart of the API server", async () => {
    const missed = await site.rollingCluster("missed");
    await site.lab.stopApiServer();
    await site.lab.startApiServer();
    const { machine } = await site.repairs(missed, "a", missed.old.guest.mac);

    await site.server.stop();
    await machine.remove();
    const late = await missed.addMachine("b", 20, { join: { discovery: "1s" } });
    await until("kubeadm to give up", late.kubeadm.ended);
    const before = await missed.segment.announcements();
    await site.server.start();

    const incident = await site.incidentOf(late, ({ status }) => status === "awaiting-approval");
    expect(incident.plan).toMatchObject({ risk: "approve", steps: [{ action: "replace-machine" }] });
    expect(incident.findings[0].cause).toBe("join-abandoned");
    expect(incident.findings[0].evidence.join("\n")).toContain(`missed-a (${machine.guest.mac}) held`);
    expect(await missed.segment.announcements()).toBe(before);
    expect((await site.server.request("GET", "/metrics")).body).toMatch(
      /kubemend_machine_without_node_seconds\{.*machine="missed-b"/,
    );
  });
});

describe.concurrent("on Cloud Director, with the address withheld", () => {
  let site: Awaited<ReturnType<typeof startSite>>;
  let tenant: Awaited<ReturnType<typeof cloudDirectorStandIn>>;
  beforeAll(async () => {
    tenant = await cloudDirectorStandIn();
    site = await startSite("cloud-director", { cloudDirectors: [tenant.config] });
  });
  afterAll(() => Promise.all([site.lab.stop(), tenant.stop()]));

  test.sequential("takes the address from the tenant API, and repairs directly", async () => {
    const cluster = await site.rollingCluster("tenant", { direct: true });
    const show = ({ name, address, mac }) => tenant.addVm({ name, vApp: "tenant", nics: [{ address, mac }] });
    const { evidence } = await site.repairs(cluster, "a", cluster.old.guest.mac, show);
    expect(evidence).toContain("reached directly");
    expect(tenant.calls.some(({ url }) => url.pathname.includes("networkConnectionSection"))).toBe(true);
  });

  test.sequential("when the tenant API shows nothing, tries the freed address through a jump host, three times running", async () => {
    const rollout = await site.rollingCluster("freed");
    let previous = rollout.old;
    for (const suffix of ["a", "b", "c"]) {
      const { machine, evidence } = await site.repairs(rollout, suffix, previous.guest.mac);
      expect(evidence).toContain("reached through freed-neighbour");
      await machine.remove();
      previous = machine;
    }
  });

  test.sequential("announces nothing from another machine's guest on the freed address", async () => {
    const { segment, addMachine, address, old } = await site.rollingCluster("stranger");
    const stranger = await segment.addHost("database-7", address);
    await site.clusterApi.ssh.serveOn(stranger, { known: false });
    const machine = await addMachine("a", 25);

    const incident = await site.incidentOf(machine, ({ summary }) => summary.includes("database-7"));
    expect(incident).toMatchObject({ status: "deferred", plan: null });
    expect(incident.summary).toContain(
      `The guest at ${address} is database-7, not stranger-a, so nothing is announced`,
    );
    expect(await segment.announcements()).toBe(0);
    expect(await segment.entry(address)).toBe(old.guest.mac);
  });

  test.sequential("trusts a guest's first host key only when told to, and no other key afterwards", async () => {
    const { addMachine, segment } = await site.rollingCluster("keys", { direct: true });
    const show = ({ name, address, mac }) => tenant.addVm({ name, vApp: "keys", nics: [{ address, mac }] });
    const machine = await addMachine("a", 21, { beforeObjects: show });
    await site.incidentOf(machine, ({ findings }) =>
      findings.some(({ summary }) => summary.includes("answers the guest")),
    );

    const cluster = { nodeAccess: { ssh: site.clusterApi.ssh.config } };
    const { configFile } = writeConfig(site.lab, { cluster, cloudDirectors: [tenant.config] });
    const wary = await kubemend(site.lab, ["diagnose", "--machine", "keys/keys-a", "--config", configFile]);
    expect([wary.code, wary.stdout]).toEqual([3, expect.stringContaining("trustOnFirstUse")]);

    await machine.guest.sh(
      `rm ${hostKeyFile}; ssh-keygen -q -t ed25519 -N '' -f ${hostKeyFile}; systemctl restart ssh`,
    );
    await site.incidentOf(machine, ({ findings }) =>
      JSON.stringify(findings).includes("is not the one that this machine first showed"),
    );
    expect(await segment.announcements()).toBe(0);
  });
});
