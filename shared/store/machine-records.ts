import { z } from "zod";
import { Alarm } from "../clients/vmware/nsx.ts";
import { MachineLife, VmIdentity } from "../domain/facts/machines.ts";
import type { RecordKind } from "./store.ts";

const recordKind = <T>(name: string, schema: z.ZodType<T>): RecordKind<T> => ({ name, schema });

const StoredMachine = MachineLife.extend({
  /** kubemend's name for the cluster that answers for it. */
  cluster: z.string(),
  hostname: z.string(),
  hostnameUnknown: z.boolean().optional(),
  node: z.string().optional(),
  /** Its VM shows no address, so it is still being cloned or is off. */
  down: z.boolean().optional(),
  /** When it was last seen to stop being `down`. */
  bootedAt: z.number().optional(),
  /** A removed VM cannot be looked up, so its identity is noted while it lives. */
  vm: VmIdentity.optional(),
  onCloudDirector: z.boolean(),
  /** It is being deleted or is gone, so what befalls its VM is by design. */
  leaving: z.boolean(),
  /** The signals that are on disk already. */
  reported: z.array(z.string()),
});
export type StoredMachine = z.infer<typeof StoredMachine>;

/** By management cluster and UID. */
export const MACHINES_SEEN = recordKind("machine", StoredMachine);

/** By UID: the MAC that Cloud Director gave, which no Kubernetes object shows. */
export const TENANT_MACS = recordKind("tenant-mac", z.string());

/** By management cluster. */
export const WAITING_MACHINES = recordKind(
  "waiting-machines",
  z.array(
    z.object({ cluster: z.string(), namespace: z.string(), machine: z.string(), createdAt: z.number() }),
  ),
);

/** By the UID of a Machine or Node: the SSH host key that it first showed. */
export const HOST_KEYS = recordKind("host-key", z.string());

const RosterEntry = z.object({
  name: z.string(),
  uid: z.string(),
  ready: z.boolean(),
  address: z.string().optional(),
  uuid: z.string().optional(),
  /** The signal that said it had stopped being Ready. */
  episode: z.string().optional(),
});
export type RosterEntry = z.infer<typeof RosterEntry>;

/** By cluster: its Nodes as last seen, which is both the watch's cursor and the locators' index. */
export const ROSTERS = recordKind("node-roster", z.array(RosterEntry));

const HostReport = z.object({
  vcenter: z.string(),
  name: z.string(),
  event: z.string(),
  /** False once a later event has ended the trouble. It is kept so that a replay cannot bring that back. */
  holds: z.boolean(),
  createdAt: z.number(),
  notedAt: z.number(),
});
export type HostReport = z.infer<typeof HostReport>;

/** Both by vCenter and host name. */
export const HOST_OUTAGES = recordKind("host-outage", HostReport);
export const HOST_MAINTENANCE = recordKind("host-maintenance", HostReport);

/** By vCenter. `seen` holds the events so near to `time` that the next reading meets them again. */
export const EVENT_CURSORS = recordKind(
  "vcenter-cursor",
  z.object({ time: z.number(), seen: z.record(z.string(), z.number()) }),
);

/** By NSX manager: the alarms that were not resolved at the last poll. */
export const OPEN_ALARMS = recordKind("nsx-alarms", z.array(Alarm));
