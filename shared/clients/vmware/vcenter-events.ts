import { iso } from "../../domain/time.ts";
import { type Arguments, type ManagedRef, refAt, SERVICE_INSTANCE, type Session } from "./vcenter-soap.ts";
import { listAt, memberAt, TYPE, textAt } from "./xml.ts";

const PAGE_SIZE = 100;

interface Entity {
  id?: string;
  name?: string;
}

export interface VcenterEvent {
  name: string;
  /** A signed 32-bit number that wraps, so it only tells events apart and never orders them. */
  key: string;
  /** Epoch milliseconds, by vCenter's clock. */
  createdAt: number;
  user?: string;
  /** In vCenter's language, so it is shown and never parsed. */
  message?: string;
  vm?: Entity;
  host?: Entity;
  /** Of the port or NIC that it is about. */
  mac?: string;
  changesNic: boolean;
  /** An alarm's new colour. */
  alarmStatus?: string;
}

/** An event names its object in a member of its own, as an alarm's or a task's entity, or as an extended event's object. */
function entityOf(raw: unknown, member: string, type: string): Entity | undefined {
  const places: [id: string | undefined, kind: string | undefined, name: string | undefined][] = [
    [textAt(raw, member, member), type, textAt(raw, member, "name")],
    [textAt(raw, "entity", "entity"), textAt(raw, "entity", "entity", "type"), textAt(raw, "entity", "name")],
    [textAt(raw, "info", "entity"), textAt(raw, "info", "entity", "type"), textAt(raw, "info", "entityName")],
    [textAt(raw, "objectId"), textAt(raw, "objectType"), textAt(raw, "objectName")],
  ];
  const [id, , name] = places.find(([id, kind, name]) => kind === type && (id || name)) ?? [];
  return id || name ? { id, name } : undefined;
}

/** Reads an event from SOAP, or from a CloudEvent's JSON or XML. Gives what it lacks if it is none. */
export function readEvent(raw: unknown, knownAs?: string): VcenterEvent | { lacks: string } {
  const name = textAt(raw, "eventTypeId") ?? knownAs ?? textAt(raw, TYPE);
  const key = textAt(raw, "key");
  const createdAt = Date.parse(textAt(raw, "createdTime") ?? "");
  if (!name) return { lacks: "an event type" };
  if (!key || !/^-?\d{1,10}$/.test(key)) return { lacks: "a numeric Key" };
  if (!(createdAt >= 0 && createdAt < Date.UTC(9999, 0))) return { lacks: "a CreatedTime" };
  const nicChanges = listAt(raw, "configSpec", "deviceChange").filter(
    (change) => memberAt(change, "device", "macAddress") !== undefined,
  );
  return {
    name,
    key,
    createdAt,
    user: textAt(raw, "userName"),
    message: textAt(raw, "fullFormattedMessage"),
    vm: entityOf(raw, "vm", "VirtualMachine"),
    host: entityOf(raw, "host", "HostSystem"),
    mac: (
      textAt(raw, "runtimeInfo", "macAddress") ??
      textAt(raw, "newMac") ??
      textAt(raw, "mac")
    )?.toLowerCase(),
    changesNic: nicChanges.length > 0,
    alarmStatus: textAt(raw, "to"),
  };
}

const readable = (items: unknown[]) => items.map((item) => readEvent(item)).filter((event) => "key" in event);

export async function vcenterTime(session: Session): Promise<number> {
  return Date.parse(textAt((await session.call("CurrentTime", SERVICE_INSTANCE))[0]) ?? "");
}

/** Pages of the named events since that time, the oldest first. A collector lives for one reading, so none can go stale. */
export async function* eventsSince(
  session: Session,
  since: number,
  names: readonly string[],
): AsyncIterable<VcenterEvent[]> {
  const filter: Arguments = { time: { beginTime: iso(since) }, eventTypeId: [...names] };
  const collector = refAt((await session.call("CreateCollectorForEvents", "eventManager", { filter }))[0]);
  if (!collector) return;
  try {
    for (;;) {
      const page = await session.call("ReadNextEvents", collector, { maxCount: PAGE_SIZE });
      if (page.length === 0) return;
      yield readable(page).filter(({ createdAt }) => createdAt >= since);
    }
  } finally {
    await session.call("DestroyCollector", collector).catch(() => {});
  }
}

export async function lastEventOf(
  session: Session,
  entity: ManagedRef,
  names: string[],
): Promise<VcenterEvent | undefined> {
  const filter = { entity: { entity, recursion: "self" }, eventTypeId: names };
  const events = readable(await session.call("QueryEvents", "eventManager", { filter }));
  return events.sort((a, b) => a.createdAt - b.createdAt).at(-1);
}
