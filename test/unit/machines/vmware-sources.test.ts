// Against STAND-INS for vCenter, NSX and Cloud Director. test/services/vcenter-simulator.test.ts uses govmomi's simulator.
import { describe, expect, test } from "vitest";
import { vmwareClients } from "../../../shared/clients/vmware/clients.ts";
import { vmById } from "../../../shared/clients/vmware/vcenter-inventory.ts";
import { Config } from "../../../shared/config/schema.ts";
import { HOUR, MINUTE, SECOND } from "../../../shared/domain/time.ts";
import { cloudDirectorStandIn } from "../../stand-ins/cloud-director.ts";
import { nsxStandIn } from "../../stand-ins/nsx.ts";
import { vcenterStandIn } from "../../stand-ins/vcenter.ts";
import { rig, started, vsphereEvent } from "./rig.ts";

const clientsOf = (config: object) => vmwareClients(Config.parse(config));

describe("vCenter's events", () => {
  async function watched() {
    const vcenter = await started(vcenterStandIn());
    const vm = vcenter.addVm("web-1", vcenter.addHost("esx-1"));
    const world = await rig({ vcenters: [vcenter.config] });
    await world.poll();
    const stored = async () =>
      (await world.signals({ source: "vcenter" })).map(({ dedupeKey, repeats }) => ({ dedupeKey, repeats }));
    return {
      vcenter,
      world,
      stored,
      migrate: (more = {}) => vcenter.post("VmMigratedEvent", { vm, ...more }),
    };
  }

  test("are read once each, over several pages, across a wrap of their keys and a restart", async () => {
    const { vcenter, world, stored, migrate } = await watched();
    vcenter.state.nextKey = 2 ** 31 - 120;
    for (let count = 0; count < 250; count++) migrate();
    await world.poll();
    expect(vcenter.state.nextKey).toBeLessThan(0);
    expect(await stored()).toHaveLength(250);

    await world.restart();
    vcenter.state.clockOffsetMs = HOUR;
    migrate();
    vcenter.state.clockOffsetMs = 5 * HOUR;
    await world.poll();
    await world.poll();
    expect(await stored()).toHaveLength(251);
    expect((await stored()).filter(({ repeats }) => repeats > 0)).toEqual([]);
    expect([...vcenter.sessions.values()].flatMap((collectors) => [...collectors.keys()])).toEqual([]);
  });

  test("include one that reaches vCenter late, and none from before the first look", async () => {
    const { world, stored, migrate } = await watched();
    migrate({ time: Date.now() - HOUR });
    migrate();
    await world.poll();
    migrate({ time: Date.now() - 20 * SECOND });
    await world.poll();
    expect(await stored()).toHaveLength(2);
  });

  test("are one signal when they are both polled and pushed", async () => {
    const { vcenter, world, stored, migrate } = await watched();
    const { key, time } = migrate();
    await world.poll();
    const pushed = {
      ...vsphereEvent("VmMigratedEvent", { Key: key, CreatedTime: new Date(time).toISOString() }),
      source: `${vcenter.url}/sdk`,
    };
    expect((await world.post("/webhooks/cloudevents", pushed)).body).toEqual({ stored: 0, repeated: 1 });
    expect(await stored()).toHaveLength(1);
  });

  test("use one session, and a new one when that has expired", async () => {
    const { vcenter, world, stored, migrate } = await watched();
    const logins = () => vcenter.methods().filter((method) => method === "Login").length;
    await world.poll();
    expect(logins()).toBe(1);
    vcenter.sessions.clear();
    migrate();
    await world.poll();
    expect([logins(), (await stored()).length, await world.problems()]).toEqual([2, 1, []]);
  });

  test("wait out an outage, which shows in the status and stalls no other source", async () => {
    const { vcenter, world, stored, migrate } = await watched();
    vcenter.outage = 503;
    migrate();
    world.setReady("n2", "False");
    await world.poll();
    expect(await world.problems()).toEqual([expect.stringMatching(/vCenter 127.0.0.1:\d+ answered 503/)]);
    expect(await world.signals({ source: "nodes" })).toHaveLength(1);

    vcenter.outage = undefined;
    await world.poll();
    expect([(await stored()).length, await world.problems()]).toEqual([1, []]);
  });
});

describe("the vCenter client", () => {
  test("signs in again when a property read hides the expiry in a 200, and signs out at the end", async () => {
    const vcenter = await started(vcenterStandIn());
    const { id } = vcenter.addVm("web-1", vcenter.addHost("esx-1"));
    let attempts = 0;
    const found = await clientsOf({ vcenters: [vcenter.config] }).vcenters[0].visit((session) => {
      if (++attempts === 1) vcenter.sessions.clear();
      return vmById(session, id);
    });
    expect([found.name, attempts, vcenter.sessions.size]).toEqual(["web-1", 2, 0]);
  });

  test("names the setting to correct for a wrong password, without showing it", async () => {
    const vcenter = await started(vcenterStandIn());
    const [client] = clientsOf({ vcenters: [{ ...vcenter.config, password: "hunter2" }] }).vcenters;
    const failure = await client.visit(async () => {}).catch((error) => error);
    expect(failure).toMatchObject({
      kind: "denied",
      message: expect.stringContaining("InvalidLogin"),
      remedy: expect.stringContaining("vcenters"),
    });
    expect(failure.message).not.toContain("hunter2");
  });
});

describe("NSX", () => {
  const NOTICE = {
    refresh_needed: false,
    result_count: 1,
    results: [
      {
        notification_id: "monitoring.alarm_change_notification",
        uris: [{ uri: "/api/v1/alarms/x", operation: "UPDATE" }],
      },
    ],
  };

  test("alarms are paged, compared between polls, and resolved when they leave the list", async () => {
    const nsx = await started(nsxStandIn());
    const { edges } = nsx.addGateway("t1", "198.18.0.1/16");
    const failover = nsx.raise("high_availability", "tier1_gateway_failover", edges[0]);
    nsx.raise("licenses", "license_expired");
    nsx.raise("transport_node_health", "lag_member_down");
    const world = await rig({ nsxManagers: [nsx.config] });
    await world.poll();
    failover.status = "ACKNOWLEDGED";
    await world.poll();
    failover.status = "RESOLVED";
    await world.poll();

    expect(
      (await world.signals()).map(({ name, status, target, reason }) => [
        name,
        status,
        target?.name ?? reason,
      ]),
    ).toEqual([
      ["high_availability.tier1_gateway_failover", "firing", "prod"],
      ["licenses.license_expired", "firing", "NSX's licenses alarms do not bear on the nodes' network."],
      [
        "transport_node_health.lag_member_down",
        "firing",
        "No node that kubemend knows is behind the NSX node esx-9.",
      ],
      ["high_availability.tier1_gateway_failover", "resolved", "prod"],
    ]);
    expect(await world.incidents()).toEqual([]);
  });

  test("a change notice brings the poll forward, and nothing that it names is fetched", async () => {
    const nsx = await started(nsxStandIn());
    const world = await rig({ nsxManagers: [{ ...nsx.config, pollEvery: "1h" }] });
    const due = async () =>
      (await world.store.jobs.due(await world.store.now(), 10)).map(({ job }) => job.id);
    await world.poll();
    expect(await due()).toEqual([]);
    expect((await world.post("/webhooks/nsx", NOTICE)).status).toBe(202);
    expect(await due()).toEqual([`nsx/${nsx.host}`]);
    await world.poll();
    expect(new Set(nsx.calls.map(({ url }) => url.pathname))).toEqual(new Set(["/api/v1/alarms"]));
  });

  test("with no manager configured, a notice and a relayed alarm are stored with a reason, and anything else is refused", async () => {
    const world = await rig();
    await world.post("/webhooks/nsx", NOTICE);
    await world.post("/webhooks/nsx", {
      id: "a",
      status: "OPEN",
      feature_name: "routing",
      event_type: "routing_down",
    });
    await world.settle();
    expect((await world.signals()).map(({ reason }) => reason)).toEqual([
      expect.stringContaining("nsxManagers"),
      expect.stringContaining("no NSX manager is configured"),
    ]);
    expect(await world.post("/webhooks/nsx", { hello: 1 })).toMatchObject({
      status: 400,
      body: { detail: expect.stringContaining("neither") },
    });
    expect(await world.post("/webhooks/nsx", { event_type: "routing_down" })).toMatchObject({
      status: 400,
      body: { detail: expect.stringContaining("id") },
    });
  });

  test("the ARP table is found from the address alone, and not for a range that two segments share", async () => {
    const nsx = await started(nsxStandIn());
    for (const name of ["a", "b"]) nsx.addGateway(name, "10.1.0.1/24");
    const { arp } = nsx.addGateway("nested", "10.2.0.1/24", { nested: true });
    for (const last of [5, 6, 7]) arp.set(`10.2.0.${last}`, `00:50:56:AA:00:0${last}`);
    const [client] = clientsOf({ nsxManagers: [nsx.config] }).nsxManagers;
    expect(await client.arpEntries("10.2.0.7")).toEqual([
      { edge: "nested-edge-0", mac: "00:50:56:aa:00:07" },
    ]);
    expect(await client.arpEntries("10.2.0.8")).toEqual([]);
    expect(await client.arpEntries("10.1.0.5")).toBeUndefined();
    expect(await client.arpEntries("10.3.0.5")).toBeUndefined();
    nsx.outage = 429;
    await expect(client.arpEntries("10.2.0.7")).rejects.toMatchObject({ kind: "unavailable" });
  });

  test.each([
    ["on a Tier-0", { tier: 0 }],
    ["in a project", { project: "blue" }],
    ["under a project's gateway", { project: "blue", nested: true }],
  ])("a segment %s has its ARP table read, and its edges' alarms placed", async (_, where) => {
    const nsx = await started(nsxStandIn());
    nsx.addGateway("other", "10.1.0.1/24");
    const { arp, edges } = nsx.addGateway("ours", "10.2.0.1/24", where);
    arp.set("10.2.0.7", "00:50:56:aa:00:07");
    const [client] = clientsOf({ nsxManagers: [nsx.config] }).nsxManagers;
    expect(await client.arpEntries("10.2.0.7")).toEqual([{ edge: "ours-edge-0", mac: "00:50:56:aa:00:07" }]);
    expect(await client.addressesBehind({ node_id: edges[1].nsx_id }, ["10.1.0.7", "10.2.0.7"])).toEqual([
      "10.2.0.7",
    ]);
  });

  test("a range that a project uses too gives no ARP table, since it may be the other tenant's", async () => {
    const nsx = await started(nsxStandIn());
    nsx.addGateway("theirs", "10.2.0.1/24").arp.set("10.2.0.7", "00:50:56:aa:00:07");
    nsx.addGateway("ours", "10.2.0.1/24", { project: "blue" });
    const [client] = clientsOf({ nsxManagers: [nsx.config] }).nsxManagers;
    expect(await client.arpEntries("10.2.0.7")).toBeUndefined();
  });

  test("a Tier-1 with no edge cluster depends on its Tier-0's edges, and has no table to read", async () => {
    const nsx = await started(nsxStandIn());
    const { edges } = nsx.addGateway("t0", "10.1.0.1/24", { tier: 0 });
    nsx.addGateway("t1", "10.2.0.1/24", { behind: "t0" });
    const [client] = clientsOf({ nsxManagers: [nsx.config] }).nsxManagers;
    expect(await client.addressesBehind({ node_id: edges[0].nsx_id }, ["10.2.0.7"])).toEqual(["10.2.0.7"]);
    expect(await client.arpEntries("10.2.0.7")).toBeUndefined();
  });
});

describe("Cloud Director", () => {
  test("is asked in the lowest version that is not deprecated, also after an upgrade", async () => {
    const tenant = await started(cloudDirectorStandIn());
    const [site] = clientsOf({ cloudDirectors: [tenant.config] }).cloudDirectors;
    const versionUsed = () => site.check().then(() => tenant.calls.at(-1).headers.accept.split("=")[1]);
    expect(await versionUsed()).toBe("36.1");
    tenant.versions.delete("36.1");
    tenant.versions.set("37.0", true).set("38.0.0-alpha", false).set("39.0", false).set("38.1", false);
    expect(await versionUsed()).toBe("38.1");
  });

  test.each(["System", "system"])(
    "the org %s signs in as the provider, and finds a tenant's VM",
    async (org) => {
      const provider = await started(cloudDirectorStandIn({ org }));
      provider.addVm({
        name: "w-1",
        vApp: "prod",
        nics: [{ address: "10.0.0.5", mac: "00:50:56:00:00:09" }],
      });
      const [site] = clientsOf({ cloudDirectors: [provider.config] }).cloudDirectors;
      expect(await site.primaryNic("w-1", "prod")).toMatchObject({ address: "10.0.0.5" });
    },
  );

  test("gives the primary NIC of the cluster's own VM, also after its session has ended", async () => {
    const tenant = await started(cloudDirectorStandIn());
    tenant.addVm({ name: "w-1", vApp: "staging", nics: [{ address: "10.9.0.5", mac: "00:50:56:00:00:09" }] });
    tenant.addVm({
      name: "w-1",
      vApp: "prod",
      nics: [{ mac: "00:50:56:00:00:01" }, { address: "10.0.0.5", mac: "00:50:56:00:00:0A" }],
    });
    const [site] = clientsOf({ cloudDirectors: [tenant.config] }).cloudDirectors;
    expect(await site.primaryNic("w-2", "prod")).toBeUndefined();
    tenant.endSessions();
    expect(await site.primaryNic("w-1", "prod")).toEqual({ address: "10.0.0.5", mac: "00:50:56:00:00:0a" });
    await expect(site.primaryNic("w-1", "test")).rejects.toThrow("has 2 VMs named w-1");
  });

  test("a token that has been revoked shows in the status before it is needed", async () => {
    const tenant = await started(cloudDirectorStandIn());
    const world = await rig({ cloudDirectors: [{ ...tenant.config, apiToken: "revoked" }] });
    await world.poll();
    expect(await world.problems()).toEqual([expect.stringContaining("refused the API token")]);
  });

  test("supplies the MAC of a Machine for the address history", async () => {
    const tenant = await started(cloudDirectorStandIn());
    const world = await rig({ provider: "cloud-director", cloudDirectors: [tenant.config] });
    const old = world.machines.add("old", {
      address: "198.18.0.50",
      mac: "00:50:56:aa:00:01",
      node: "old",
      ageMs: 60 * MINUTE,
    });
    const deleteVm = tenant.addVm({ name: "old", vApp: "prod", nics: [old] });
    await world.poll();
    await world.poll();
    deleteVm();
    world.machines.remove("old");
    world.machines.add("new", { address: old.address, mac: "00:50:56:aa:00:02" });
    await world.poll();
    expect((await world.incidents())[0].findings[0].evidence[1]).toContain(
      "old (00:50:56:aa:00:01) held 198.18.0.50",
    );
  });
});
