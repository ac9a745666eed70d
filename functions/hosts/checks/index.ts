import { openQueue } from "../../../queues/open.ts";
import { vcenterTime } from "../../../shared/clients/vcenter/events.ts";
import { vmwareClients } from "../../../shared/clients/vmware.ts";
import type { Config } from "../../../shared/config/schema.ts";
import { type Check, check } from "../../../shared/domain/check.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { count } from "../../../shared/domain/text.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { silentLog } from "../../../shared/log.ts";
import { storedVersion } from "../../../shared/store/migrate.ts";
import { checkConnections } from "../../notices/check.ts";
import { checkClusters } from "./clusters.ts";

async function* checkStorage({ store, queue }: Config): AsyncIterable<Check> {
  const url = store.url?.reveal();
  if (url?.startsWith("postgres")) {
    yield check("store", async () => {
      // Not through openStore, which would migrate the tables under a running server.
      const { openPostgres } = await import("../../../shared/store/postgres.ts");
      const database = await openPostgres(new URL(url));
      const version = await storedVersion(database).finally(() => database.close());
      return `PostgreSQL answers, and ${version > 0 ? "holds a kubemend store" : "is still empty"}`;
    });
  }
  if (queue.url.reveal() === "local:") return;
  yield check("queue", async () => {
    const opened = await openQueue(queue, silentLog);
    const silence = new Failure(
      "unavailable",
      "it gave no answer in 10s",
      "Check queue.url, and that the broker is up.",
    );
    const late = new Promise<never>((_, reject) => setTimeout(reject, 10 * SECOND, silence).unref());
    const { waiting, dead } = await Promise.race([opened.depth(), late]).finally(() => opened.close());
    return `it answers, with ${count(waiting, "job")} waiting and ${count(dead, "dead letter")}`;
  });
}

async function* checkVmware(config: Config): AsyncIterable<Check> {
  const { vcenters, nsxManagers, cloudDirectors } = vmwareClients(config);
  for (const { host, visit } of vcenters) {
    yield check(`vCenter ${host}`, () => visit(vcenterTime).then(() => "signed in"));
  }
  for (const { host, alarms } of nsxManagers) {
    yield check(
      `NSX ${host}`,
      async () => `signed in, and it has ${count((await alarms()).length, "alarm")}`,
    );
  }
  for (const director of cloudDirectors)
    yield check(`Cloud Director ${director.name}`, () => director.check().then(() => "signed in"));
}

/** Tries all that the config names. It repairs nothing and sends no notice. */
export async function* checkEverything(config: Config): AsyncIterable<Check> {
  for (const checks of [checkStorage, checkClusters, checkVmware, checkConnections]) yield* checks(config);
}
