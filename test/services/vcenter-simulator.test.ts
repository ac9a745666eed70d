// The vCenter client against govmomi's simulator. What that lacks (a time filter, wrapping keys, hosts that stop
// responding) is tested against a stand-in, in test/unit/machines.
import { execFileSync, spawn } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, test } from "vitest";
import { vmwareClients } from "../../shared/clients/vmware/clients.ts";
import { eventsSince, lastEventOf, vcenterTime } from "../../shared/clients/vmware/vcenter-events.ts";
import {
  allHosts,
  powerOn,
  shutDownGuest,
  uuidSpellings,
  vmById,
  vmByUuid,
  vmRef,
  vmsOnHost,
} from "../../shared/clients/vmware/vcenter-inventory.ts";
import { Config } from "../../shared/config/schema.ts";
import { aboutVm, rig, vsphereEvent } from "../unit/machines/rig.ts";

const login = { username: "kubemend@vsphere.local", password: "a<b&c" };
const folder = mkdtempSync(join(tmpdir(), "kubemend-vcsim-"));
let simulator;
let url: string;
let certificate: X509Certificate;

beforeAll(async () => {
  const program = join(folder, "simulator");
  execFileSync("go", ["build", "-o", program, join(import.meta.dirname, "vcenter-simulator/main.go")], {
    env: { ...process.env, GO111MODULE: "off", GOPATH: "/usr/share/gocode", CGO_ENABLED: "0" },
  });
  simulator = spawn(program, [login.username, login.password], {
    env: { TMPDIR: folder },
    stdio: ["pipe", "pipe", "ignore"],
  });
  const [line] = await once(createInterface({ input: simulator.stdout }), "line");
  url = JSON.parse(line).url;
  certificate = new X509Certificate(JSON.parse(line).certificate);
}, 600_000);

afterAll(async () => {
  if (simulator) await Promise.all([once(simulator, "exit"), simulator.stdin.end()]);
  rmSync(folder, { recursive: true });
});

const entry = (more = {}) => ({ url, ...login, thumbprint: certificate.fingerprint256, ...more });
const visit = (work, more = {}) =>
  vmwareClients(Config.parse({ vcenters: [entry(more)] })).vcenters[0].visit(work);
const everyVm = async (session) =>
  (await Promise.all((await allHosts(session)).map(({ id }) => vmsOnHost(session, id)))).flat();

test("trusts a pinned thumbprint or a private CA, and nothing else", async () => {
  const caFile = join(folder, "ca.pem");
  writeFileSync(caFile, certificate.toString());
  for (const trust of [{}, { thumbprint: certificate.fingerprint }, { thumbprint: undefined, caFile }]) {
    expect(await visit(vcenterTime, trust)).toBeGreaterThan(0);
  }
  await expect(visit(vcenterTime, { thumbprint: undefined })).rejects.toThrow(/certificate/);
  await expect(visit(vcenterTime, { thumbprint: "AB".repeat(32) })).rejects.toThrow(/certificate|thumbprint/);
  await expect(visit(vcenterTime, { password: "wrong" })).rejects.toMatchObject({ kind: "denied" });
});

test("finds hosts, the VMs on them, and a VM by either spelling of its UUID", () =>
  visit(async (session) => {
    expect(await allHosts(session)).toContainEqual({
      id: expect.any(String),
      name: "DC0_H0",
      connection: "connected",
      inMaintenance: false,
    });
    const vms = await everyVm(session);
    expect(vms).toHaveLength(4);
    for (const uuid of uuidSpellings(vms[0].uuid)) expect(await vmByUuid(session, uuid)).toEqual(vms[0]);
    expect(await vmByUuid(session, "00000000-0000-0000-0000-000000000000")).toBeUndefined();
    expect(await vmById(session, "vm-999999")).toBeUndefined();
  }));

test("signs in again after its session has ended", async () => {
  let attempts = 0;
  const hosts = await visit(async (session) => {
    if (++attempts === 1) await session.call("Logout", "sessionManager");
    return allHosts(session);
  });
  expect([attempts, hosts.length]).toEqual([2, 4]);
});

test("shuts a VM down and powers it on, and reads the events that this leaves", () =>
  visit(async (session) => {
    const [vm] = await everyVm(session);
    const since = await vcenterTime(session);
    await shutDownGuest(session, vm.id);
    expect((await vmById(session, vm.id)).power).toBe("poweredOff");
    expect(await lastEventOf(session, vmRef(vm.id), ["VmPoweredOffEvent"])).toMatchObject({
      user: login.username,
      vm: { id: vm.id, name: vm.name },
    });
    await powerOn(session, vm);
    expect((await vmById(session, vm.id)).power).toBe("poweredOn");
    await expect(powerOn(session, vm)).rejects.toThrow(`vCenter could not power on ${vm.name}`);

    const names = [];
    for await (const page of eventsSince(session, since, ["VmPoweredOffEvent", "VmPoweredOnEvent"]))
      names.push(...page.map(({ name }) => name));
    expect(names.sort()).toEqual(["VmPoweredOffEvent", "VmPoweredOnEvent"]);
  }));

test("a VM that is powered off in the simulator becomes an incident, and is powered on when that is approved", async () => {
  const vm = (await visit(everyVm))[1];
  const world = await rig({ vcenters: [entry()] });
  world.cluster.objects.edit("nodes", "n2", { spec: { providerID: `vsphere://${vm.uuid}` } });
  await world.poll();
  expect((await world.signals({ source: "vcenter" })).map(({ name }) => name)).not.toEqual([]);
  await visit((session) => session.call("PowerOffVM_Task", vmRef(vm.id)));
  // The simulator's collectors hold only the ten oldest matches, so the event is pushed, as the broker would.
  await world.post("/webhooks/cloudevents", {
    ...vsphereEvent("VmPoweredOffEvent", aboutVm(vm.name, vm.id)),
    source: `${url}/sdk`,
  });
  await world.settle();

  const [incident] = await world.incidents();
  expect(incident).toMatchObject({
    status: "awaiting-approval",
    target: { name: "n2" },
    plan: { steps: [{ action: "power-on-vm" }] },
  });
  world.setReady("n2", "True", -60_000);
  await world.approve(incident);
  expect((await world.incidents())[0].status).toBe("repaired");
  expect((await visit((session) => vmById(session, vm.id))).power).toBe("poweredOn");
});
