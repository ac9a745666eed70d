// Real: the API server, Cluster API's CRDs, sshd, kubeadm, and ARP. Stand-ins: the controllers, the gateway, the
// old arping and Cloud Director's API. No test here sends an alert.

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { announce, askSegment, findRivals } from "../../shared/clients/commands/arp.ts";
import { cloudDirectorStandIn } from "../stand-ins/cloud-director.ts";
import { kubemend, writeConfig, writes } from "./harness/kubemend.ts";
import { sh, until } from "./harness/process.ts";
import { hostKeyFile } from "./harness/sshd.ts";
import { EXPIRED_TOKEN } from "./stand-ins/cluster-api/bootstrap.ts";
import { refusingToForward, withOldArping, withoutArping } from "./stand-ins/cluster-api/images.ts";
import { startSite } from "./stand-ins/cluster-api/site.ts";

// Most of the time goes in kubeadm's pauses, so the sites run side by side, each on its own API server.
describe.concurrent("on a cluster that kubeadm built, one Machine after another on one address", () => {
  let site: Awaited<ReturnType<typeof startSite>>;
  let rollout, previous;
  beforeAll(async () => {
    site = await startSite("vsphere", { kubeadm: true, ssh: { relayWithSocat: true } });
    rollout = await site.rollingCluster("rollout");
    previous = rollout.old;
  }, 600_000);
  afterAll(() => site?.lab.stop());

  test.sequential.for([
    ["in a guest that has no arping", "a", withoutArping],
    ["in a guest with an old arping", "b", withOldArping],
    ["behind a neighbour that refuses forwarding", "c", () => refusingToForward(rollout.neighbour.guest)],
  ])("the repair lets a real kubeadm join finish %s", async ([, suffix, image]) => {
    const { machine, evidence } = await site.repairs(rollout, suffix, previous.guest.mac, { image });
    expect(evidence).toContain("reached through rollout-neighbour");
    expect(evidence).toContain(`${previous.name} (${previous.guest.mac}) held ${rollout.address}`);
    expect(await machine.kubeadm.log()).toContain("This node has joined the cluster");
    const { status } = await site.lab.kube.get(`/api/v1/nodes/${machine.name}`);
    expect(status.nodeInfo.containerRuntimeVersion).toContain("containerd");
    const sshdLog = await rollout.neighbour.guest.sh("journalctl -u ssh");
    expect(sshdLog.includes("refused local port forward")).toBe(suffix === "c");
    expect(writes(site.lab)).toEqual([]);
    await machine.remove();
    previous = machine;
  });
});

describe.concurrent("on vSphere", () => {
  let site: Awaited<ReturnType<typeof startSite>>;
  beforeAll(async () => {
    site = await startSite("vsphere");
  });
  afterAll(() => site.lab.stop());

  test.sequential("without relayWithSocat, a neighbour that refuses forwarding is named, with the setting", async () => {
    const { segment, addMachine, neighbour } = await site.rollingCluster("photon");
    await refusingToForward(neighbour.guest);
    const machine = await addMachine("a", 20);
    const { findings } = await site.incidentOf(machine, ({ status }) => status === "deferred");
    expect(findings.find(({ playbook }) => playbook === "stale-arp")).toMatchObject({
      evidence: [expect.stringContaining(`${neighbour.guest.address} refuses TCP forwarding`)],
      remedy: expect.stringMatching(/AllowTcpForwarding.*relayWithSocat/),
    });
    expect(await segment.announcements()).toBe(0);
    await machine.remove();
  });

  test.sequential.for([
    ["an old arping", withOldArping],
    ["python3 alone", withoutArping],
    [
      "another program named arping",
      (host) => host.write("/usr/local/bin/arping", "#!/bin/sh\necho ARPing 2.23\n", "755"),
    ],
  ])(
    "a guest with %s finds who has an address, and teaches the gateway only by announcing",
    async ([, image]) => {
      const segment = await site.addSegment();
      const [address, taken, free] = [20, 21, 22].map(segment.address);
      const rival = await segment.addHost("rival", address);
      await until("the gateway to learn the rival", () => segment.answers(rival));
      const guest = await segment.addHost("guest", address);
      await image(guest);
      async function run(command) {
        const { code, ...output } = await guest.attempt(command.argv(""));
        return command.parse({ exitCode: code, ...output });
      }

      expect(await run(findRivals("ens224", address, 1))).toEqual([rival.mac]);
      await rival.sh(`ip addr flush dev ens224; ip addr add ${taken}/24 dev ens224`);
      expect(await run(findRivals("ens224", address, 1))).toEqual([]);
      await expect(run(findRivals("absent0", address, 1))).rejects.toThrow("exited with");
      expect([await segment.announcements(), await segment.entry(address)]).toEqual([0, rival.mac]);

      await run(announce("ens224", address));
      expect([await segment.announcements(), await segment.entry(address)]).toEqual([3, guest.mac]);
      // As a neighbour asks. It does so from its own address, which the gateway may then learn.
      expect(await Promise.all([taken, free].map(askSegment).map(run))).toEqual([[rival.mac], []]);
      await rival.powerOff();
      await guest.powerOff();
    },
  );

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
    for (const image of [withOldArping, withoutArping]) {
      const next = await direct.segment.addHost("next", direct.address);
      await image(next);
      expect(await direct.segment.answers(next)).toBe(false);
      await next.sh(first);
      expect(await direct.segment.answers(next)).toBe(true);
      await next.powerOff();
    }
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
    const { evidence } = await site.repairs(cluster, "a", cluster.old.guest.mac, { prepare: show });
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
