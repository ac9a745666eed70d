import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../domain/failure.ts";
import { plainLine } from "../../domain/text.ts";
import { SECOND } from "../../domain/time.ts";
import { type Arguments, isFault, type ManagedRef, refAt, type Session } from "./vcenter-soap.ts";
import { listAt, memberAt, TYPE, textAt } from "./xml.ts";

const TASK_PATIENCE_MS = 60 * SECOND;

export interface Vm {
  id: string;
  name: string;
  uuid: string;
  power: string;
  connection: string;
}

export interface Host {
  id: string;
  name: string;
  connection: string;
  inMaintenance: boolean;
}

export const vmRef = (id: string): ManagedRef => ({ type: "VirtualMachine", value: id });

/** Some guests read the first three groups of a BIOS UUID with their bytes reversed. */
export function uuidSpellings(uuid: string): string[] {
  const groups = uuid.toLowerCase().split("-");
  const swapped = groups.map((group, index) =>
    index < 3 ? (group.match(/../g) ?? []).reverse().join("") : group,
  );
  return [groups.join("-"), swapped.join("-")];
}

async function properties(session: Session, type: string, pathSet: string[], start: Arguments) {
  const found: { id: string; get(path: string): unknown }[] = [];
  const specSet = { propSet: { type, pathSet }, objectSet: start };
  let [page] = await session.call("RetrievePropertiesEx", "propertyCollector", { specSet, options: {} });
  for (;;) {
    for (const object of listAt(page, "objects")) {
      const values = new Map(
        listAt(object, "propSet").map((property) => [textAt(property, "name"), memberAt(property, "val")]),
      );
      found.push({ id: textAt(object, "obj") ?? "", get: (path) => values.get(path) });
    }
    const token = textAt(page, "token");
    if (!token) return found;
    [page] = await session.call("ContinueRetrievePropertiesEx", "propertyCollector", { token });
  }
}

/** The objects that a property of `from` refers to. */
const along = (from: ManagedRef, path: string): Arguments => ({
  obj: from,
  skip: true,
  selectSet: { [TYPE]: "TraversalSpec", type: from.type, path, skip: false },
});

async function vmsAt(session: Session, start: Arguments): Promise<Vm[]> {
  const paths = ["name", "config.uuid", "runtime.powerState", "runtime.connectionState"];
  try {
    return (await properties(session, "VirtualMachine", paths, start)).map(({ id, get }) => {
      const [name = "", uuid = "", power = "unknown", connection = "unknown"] = paths.map((path) =>
        textAt(get(path)),
      );
      return { id, name, uuid: uuid.toLowerCase(), power, connection };
    });
  } catch (error) {
    if (isFault(error, "ManagedObjectNotFound")) return [];
    throw error;
  }
}

export async function vmById(session: Session, id: string): Promise<Vm | undefined> {
  return (await vmsAt(session, { obj: vmRef(id) }))[0];
}

export async function vmByUuid(session: Session, biosUuid: string): Promise<Vm | undefined> {
  for (const uuid of uuidSpellings(biosUuid)) {
    const [found] = await session.call("FindByUuid", "searchIndex", {
      uuid,
      vmSearch: true,
      instanceUuid: false,
    });
    const ref = refAt(found);
    if (ref) return vmById(session, ref.value);
  }
  return undefined;
}

/** The running VMs, other than this one, whose guests report the address. */
export async function otherVmsAt(session: Session, ip: string, exceptId: string): Promise<Vm[]> {
  const ids = (await session.call("FindAllByIp", "searchIndex", { ip, vmSearch: true })).flatMap(
    (ref) => textAt(ref) ?? [],
  );
  const vms = await Promise.all(ids.filter((id) => id !== exceptId).map((id) => vmById(session, id)));
  return vms.flatMap((vm) => (vm?.power === "poweredOn" ? vm : []));
}

export function vmsOnHost(session: Session, hostId: string): Promise<Vm[]> {
  return vmsAt(session, along({ type: "HostSystem", value: hostId }, "vm"));
}

export async function allHosts(session: Session): Promise<Host[]> {
  const scope = { container: await session.service("rootFolder"), type: "HostSystem", recursive: true };
  const view = refAt((await session.call("CreateContainerView", "viewManager", scope))[0]);
  if (!view) return [];
  try {
    const paths = ["name", "runtime.connectionState", "runtime.inMaintenanceMode"];
    return (await properties(session, "HostSystem", paths, along(view, "view"))).map(({ id, get }) => {
      const [name = id, connection = "unknown", maintenance] = paths.map((path) => textAt(get(path)));
      return { id, name, connection, inMaintenance: maintenance === "true" };
    });
  } finally {
    await session.call("DestroyView", view).catch(() => {});
  }
}

/** Resolves once vCenter's task has succeeded. */
export async function powerOn(session: Session, { id, name }: Pick<Vm, "id" | "name">): Promise<void> {
  const task = refAt((await session.call("PowerOnVM_Task", vmRef(id)))[0]);
  const remedy = `Look at the recent tasks of ${name} in vCenter.`;
  for (
    const deadline = Date.now() + TASK_PATIENCE_MS;
    task && Date.now() < deadline;
    await sleep(SECOND / 4)
  ) {
    const info = (await properties(session, "Task", ["info"], { obj: task }))[0]?.get("info");
    if (textAt(info, "state") === "success") return;
    if (textAt(info, "state") === "error") {
      const why =
        textAt(info, "error", "localizedMessage") ??
        textAt(info, "error", "fault", TYPE) ??
        "no reason given";
      throw new Failure("refused", `vCenter could not power on ${name}: ${plainLine(why, 200)}`, remedy);
    }
  }
  throw new Failure("unavailable", `vCenter has not finished powering on ${name}`, remedy);
}

export async function shutDownGuest(session: Session, id: string): Promise<void> {
  await session.call("ShutdownGuest", vmRef(id));
}
