import { Counter, Gauge, type Registry } from "prom-client";
import { z } from "zod";
import type { Config } from "../../../shared/config/schema.ts";
import { MINUTE } from "../../../shared/domain/time.ts";
import type { Log } from "../../../shared/log.ts";
import type { RecordKind, Store } from "../../../shared/store/store.ts";
import type { JobHandler } from "../plugins.ts";

const EVERY_MS = 10 * MINUTE;

/** A long prune works in spells, so that it holds up neither a shutdown nor a Lambda's end. */
const SPELL_MS = 5000;

const SIZE: RecordKind<number> = { name: "store-size", schema: z.number() };

interface Needs {
  config: Config;
  store: Store;
  log: Log;
  metrics: Registry;
}

export function retentionJob({ config, store, log, metrics }: Needs): JobHandler {
  const limits = config.store.retention;
  const pruned = new Counter({
    name: "kubemend_store_pruned_total",
    help: "Signals and incidents that retention removed",
    labelNames: ["what"],
    registers: [metrics],
  });
  new Gauge({
    name: "kubemend_store_size_bytes",
    help: "Estimated size of signals and incidents, as of retention's last run",
    registers: [metrics],
    async collect() {
      const bytes = await store.records.get(SIZE, "").catch(() => undefined);
      if (bytes === undefined) this.remove();
      else this.set(bytes);
    },
  });

  return {
    kind: "retention",
    standing: async () => ["store"],
    async run() {
      const { signals, incidents, bytes, unfinished } = await store.prune(limits, SPELL_MS);
      await store.records.put(SIZE, "", bytes);
      pruned.inc({ what: "signals" }, signals);
      pruned.inc({ what: "incidents" }, incidents);
      if (signals + incidents > 0) log.info({ signals, incidents, bytes }, "Retention removed old data");
      if (!unfinished && limits && bytes > limits.maxSize) {
        const fields = { bytes, maxSize: limits.maxSize };
        log.warn(
          fields,
          "The store is over store.retention.maxSize, and all that it holds is recent or in use",
        );
      }
      return (await store.now()) + (unfinished ? 0 : EVERY_MS);
    },
  };
}
