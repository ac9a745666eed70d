import { once } from "node:events";
import type { Vcenter, Vmware } from "../../shared/clients/vmware/clients.ts";
import type { CloudDirector } from "../../shared/clients/vmware/cloud-director.ts";
import { UnknownVmName } from "../../shared/clients/vmware/cloud-director.ts";
import type { Alarm, Nsx } from "../../shared/clients/vmware/nsx.ts";
import { eventsSince, vcenterTime } from "../../shared/clients/vmware/vcenter-events.ts";
import { DAY, MINUTE, SECOND } from "../../shared/domain/time.ts";
import {
  EVENT_CURSORS,
  MACHINES_SEEN,
  OPEN_ALARMS,
  TENANT_MACS,
} from "../../shared/store/machine-records.ts";
import type { Store } from "../../shared/store/store.ts";
import { alarmSignal } from "../ingest/nsx-alarms.ts";
import { EVENT_NAMES, eventKey, vcenterSignal } from "../ingest/vcenter-events.ts";
import type { WatchContext, Watcher } from "../worker/plugins.ts";

/** A host's events reach vCenter a little after their time, so each reading starts this much before the cursor. */
const OVERLAP_MS = MINUTE;
const MACS_PER_POLL = 20;

/** Resumes by time, never by key: keys wrap to negative numbers. */
function vcenterWatcher(vcenter: Vcenter, everyMs: number, { records }: Store): Watcher {
  const { host } = vcenter;
  const session = vcenter.openSession();

  async function catchUp({ accept, signal }: WatchContext): Promise<void> {
    const [stored, now] = [await records.get(EVENT_CURSORS, host), await vcenterTime(session)];
    // A cursor from before vCenter's clock was set back would hide everything until it caught up.
    let time = Math.min(stored?.time ?? now, now);
    const seen = new Map(Object.entries(stored?.seen ?? {}));
    const save = () =>
      records.put(EVENT_CURSORS, host, {
        time,
        seen: Object.fromEntries([...seen].filter(([, at]) => at >= time - OVERLAP_MS)),
      });

    for await (const page of eventsSince(session, time - OVERLAP_MS, EVENT_NAMES)) {
      const fresh = page.filter((event) => !seen.has(eventKey(event)));
      if (fresh.length === 0) continue;
      await accept(fresh.map((event) => vcenterSignal(host, event)));
      for (const event of fresh) seen.set(eventKey(event), event.createdAt);
      time = Math.min(now, Math.max(time, ...fresh.map(({ createdAt }) => createdAt)));
      await save();
      if (signal.aborted) return;
    }
    if (stored && now - time < OVERLAP_MS) return;
    time = now;
    await save();
  }

  return {
    name: `vcenter/${host}`,
    everyMs,
    poll: (context) => session.signedIn(() => catchUp(context)),
    // There is nothing to watch, but a long-lived host can end its session when it stops.
    async watch({ signal }) {
      if (!signal.aborted) await once(signal, "abort");
      await session.signOut();
    },
  };
}

function nsxWatcher(nsx: Nsx, everyMs: number, { records }: Store): Watcher {
  const version = ({ id, status, last_reported_time: at }: Alarm) => `${id}/${status}/${at}`;
  return {
    name: `nsx/${nsx.host}`,
    everyMs,
    async poll({ accept }) {
      const [open, before = []] = await Promise.all([nsx.alarms(), records.get(OPEN_ALARMS, nsx.host)]);
      const [known, stillOpen] = [new Set(before.map(version)), new Set(open.map(({ id }) => id))];
      const changed = [
        ...open.filter((alarm) => !known.has(version(alarm))),
        ...before.filter(({ id }) => !stillOpen.has(id)).map((alarm) => ({ ...alarm, status: "RESOLVED" })),
      ];
      if (changed.length === 0) return;
      await accept(changed.map((alarm) => alarmSignal(alarm, { manager: nsx.host })));
      await records.put(OPEN_ALARMS, nsx.host, open);
    },
  };
}

/** A diagnosis reports that, and the site itself is well. */
function unlessUnnamed(error: unknown): undefined {
  if (!(error instanceof UnknownVmName)) throw error;
}

/** Notes each Machine's MAC while its VM lives, since no Kubernetes object does. It also shows a token that has lapsed. */
function cloudDirectorWatcher(site: CloudDirector, { records }: Store): Watcher {
  const elsewhere = new Set<string>();
  return {
    name: `cloud-director/${site.name}`,
    everyMs: 60 * SECOND,
    async poll() {
      await site.check();
      const [lives, noted] = await Promise.all([records.list(MACHINES_SEEN), records.list(TENANT_MACS)]);
      const known = new Set(noted.map(({ key }) => key));
      const lacking = lives
        .map(({ value }) => value)
        .filter(
          ({ uid, onCloudDirector, leaving }) =>
            onCloudDirector && !leaving && !known.has(uid) && !elsewhere.has(uid),
        );
      const present = lives.map(({ value }) => value).filter(({ goneAt }) => goneAt === undefined);
      for (const life of lacking.slice(0, MACS_PER_POLL)) {
        const { uid, joined } = life;
        const mac = (await site.nicOf(life, present).catch(unlessUnnamed))?.mac;
        if (mac) await records.put(TENANT_MACS, uid, mac, { ttlMs: 90 * DAY });
        else if (joined) elsewhere.add(uid);
      }
    },
  };
}

export function vmwareWatchers({ vcenters, nsxManagers, cloudDirectors }: Vmware, store: Store): Watcher[] {
  return [
    ...vcenters.flatMap((vcenter) =>
      vcenter.config.pollEvery ? vcenterWatcher(vcenter, vcenter.config.pollEvery, store) : [],
    ),
    ...nsxManagers.flatMap((nsx) =>
      nsx.config.pollEvery ? nsxWatcher(nsx, nsx.config.pollEvery, store) : [],
    ),
    ...cloudDirectors.map((site) => cloudDirectorWatcher(site, store)),
  ];
}
