import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { aboutVm, rig, vsphereEvent } from "./rig.ts";

const ROUTE = "/webhooks/cloudevents";
const STRUCTURED = { "content-type": "application/cloudevents+json" };
const binary = (type: string, more = {}) => ({
  "ce-specversion": "1.0",
  "ce-id": "1",
  "ce-source": "https://vcenter.example.com:443/sdk",
  "ce-type": type,
  ...more,
});

const samples = join(import.meta.dirname, "../../../../shared/data/payloads/veba");

describe.skipIf(!existsSync(samples))(
  "the Event Broker's own samples (skipped without ../shared/data)",
  () => {
    const files = existsSync(samples) ? readdirSync(samples) : [];
    const nameOf = (file: string) => file.replace(/^(body|structured-old|structured-new)-|\.json$/g, "");

    test("are all understood, under the old type names and the new, and each event is stored once", async () => {
      const world = await rig();
      for (const file of files) {
        const forms = file.startsWith("body-")
          ? [
              binary(`com.vmware.vsphere.${nameOf(file)}.v0`),
              binary("com.vmware.event.router/event", { "ce-subject": nameOf(file), "ce-id": "2" }),
            ]
          : [STRUCTURED];
        for (const headers of forms)
          expect(
            (await world.post(ROUTE, readFileSync(join(samples, file), "utf8"), headers)).status,
            file,
          ).toBe(202);
      }
      await world.settle();

      const signals = await world.signals();
      const distinct = files.filter((file) => !file.startsWith("structured-old"));
      expect(signals.map(({ name }) => name).sort()).toEqual(distinct.map(nameOf).sort());
      expect(signals.filter(({ reason }) => !reason)).toEqual([]);
      const labelsOf = (name: string) =>
        signals.filter((signal) => signal.name === name).map(({ labels }) => labels);
      expect(labelsOf("VmPoweredOffEvent")).toMatchObject([
        { vm: "Test", vmId: "vm-7114", host: "192.168.30.5" },
        { vm: "test-01", vcenter: "10.0.0.1" },
      ]);
      expect(labelsOf("VmReconfiguredEvent")).toMatchObject([{ meaning: "trouble" }]);
      expect(labelsOf("EnteredMaintenanceModeEvent")).toMatchObject([{ host: "esx02.cl.vmweventbroker.io" }]);
    });
  },
);

describe("an event about a node's VM", () => {
  const CreatedTime = "2026-01-01T12:00:00.123456789Z";
  const xml = `<VmMigratedEvent><key>7</key><createdTime>${CreatedTime}</createdTime><vm><name>n2</name><vm type="VirtualMachine">vm-5</vm></vm></VmMigratedEvent>`;
  const camel = {
    key: 7,
    createdTime: CreatedTime,
    vm: { name: "n2", vm: { type: "VirtualMachine", value: "vm-5" } },
  };
  const structured = vsphereEvent("VmMigratedEvent", { Key: 7, CreatedTime, ...aboutVm("n2", "vm-5") });

  test("is one signal on that node, in every form that it comes in", async () => {
    const world = await rig();
    const forms = [
      [structured, STRUCTURED],
      [[structured], { "content-type": "application/cloudevents-batch+json" }],
      [{ ...structured, data: undefined, data_base64: btoa(xml) }, STRUCTURED],
      [camel, binary(structured.type)],
      [xml, binary(structured.type, { "content-type": "application/xml" })],
    ];
    const receipts = [];
    for (const [body, headers] of forms) receipts.push((await world.post(ROUTE, body, headers)).body);
    expect(receipts).toEqual([{ stored: 1, repeated: 0 }, ...Array(4).fill({ stored: 0, repeated: 1 })]);
    await world.settle();
    expect(await world.signals()).toMatchObject([
      { target: { kind: "node", name: "n2" }, labels: { vmId: "vm-5" }, incidentId: null },
    ]);
  });

  test("is not placed outside the sender's clusters", async () => {
    const world = await rig();
    await world.push("VmPoweredOffEvent", aboutVm("n2"), "elsewhere");
    await world.settle();
    expect(await world.signals()).toMatchObject([
      { target: null, reason: "VM n2 belongs to no node or Machine that kubemend knows." },
    ]);
  });

  test("changes nothing when it is forged", async () => {
    const world = await rig();
    await world.push("VmPoweredOffEvent", aboutVm("n2"));
    await world.settle();
    expect(await world.incidents()).toMatchObject([{ status: "no-action", outcome: "healthy" }]);
    expect(world.cluster.kube.writes).toEqual([]);
  });
});

test("unknown types are stored with a reason", async () => {
  const world = await rig();
  await world.push("UserLoginSessionEvent", {});
  await world.post(ROUTE, "anything", binary("dev.knative.sources.ping"));
  expect((await world.signals()).map(({ reason }) => reason)).toEqual([
    "UserLoginSessionEvent is not a vCenter event that bears on nodes or their network.",
    "dev.knative.sources.ping is not the type of a vCenter event.",
  ]);
});

test("a malformed event gets a 400 that names the cause, and is not stored", async () => {
  const world = await rig();
  const good = vsphereEvent("VmPoweredOffEvent", {});
  const cases = [
    ["{", STRUCTURED, "not valid JSON"],
    ["7", STRUCTURED, "must be a JSON object"],
    [{ ...good, type: undefined }, STRUCTURED, "type is missing"],
    [{ ...good, specversion: "0.3" }, STRUCTURED, "specversion must be 1.0"],
    [{ ...good, data: undefined }, STRUCTURED, "lacks a numeric Key"],
    [{ ...good, data: { Key: 1, CreatedTime: "yesterday" } }, STRUCTURED, "lacks a CreatedTime"],
    [good.data, binary("com.vmware.event.router/event"), "lacks an event type"],
    [good.data, { "ce-type": good.type }, "the header ce-id is missing"],
    ["<a><b></a>", binary(good.type), "not valid XML"],
    ['<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>', binary(good.type), "DOCTYPE"],
  ];
  for (const [body, headers, cause] of cases) {
    expect(await world.post(ROUTE, body, headers)).toMatchObject({
      status: 400,
      body: { detail: expect.stringContaining(cause) },
    });
  }
  expect((await world.post(ROUTE, good, { authorization: "Bearer wrong" })).status).toBe(401);
  expect(await world.signals()).toEqual([]);
});
