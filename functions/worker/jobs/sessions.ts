import { randomUUID } from "node:crypto";
import type { Cluster } from "../../../shared/clients/cluster.ts";
import type { NodeSession } from "../../../shared/clients/node-shell.ts";
import { messageOf } from "../../../shared/domain/failure.ts";
import type { EngineServices } from "../engine-services.ts";
import type { JobHandler } from "../plugins.ts";
import { type HeldLease, hold } from "./lease.ts";

const CLEAN_UP = "clean-up";

export const newSessionId = (): string => randomUUID().slice(-10);

/** The node sessions of one piece of work, so a diagnosis, its repair and its proof share their pods. */
export class Sessions {
  readonly #services: EngineServices;
  readonly #open = new Map<string, { session: NodeSession; cleanUp(): Promise<HeldLease> | undefined }>();

  constructor(services: EngineServices) {
    this.#services = services;
  }

  of(cluster: Cluster): NodeSession {
    const existing = this.#open.get(cluster.name);
    if (existing) return existing.session;

    const id = newSessionId();
    let cleanUp: Promise<HeldLease> | undefined;
    const session = cluster.openSession({
      id,
      // The clean-up job is held for as long as the pods live, so it runs only if this process dies.
      beforeFirstPod: async () => {
        cleanUp ??= hold(this.#services, { kind: CLEAN_UP, id: `${id}/${cluster.name}` });
        await cleanUp;
      },
    });
    this.#open.set(cluster.name, { session, cleanUp: () => cleanUp });
    return session;
  }

  async close(): Promise<void> {
    const open = [...this.#open.values()];
    this.#open.clear();
    for (const { session, cleanUp } of open) {
      const leftOver = await session.close().then(
        () => false,
        (error: unknown) => {
          this.#services.log.warn(
            { error: messageOf(error) },
            "probe pods may be left; their removal is queued",
          );
          return true;
        },
      );
      // If the store is down too, the lease runs out, which has the same effect.
      await cleanUp()
        ?.then((held) => held.release(leftOver ? 0 : null))
        .catch(() => {});
    }
  }
}

export function cleanUpHandler({ fleet }: EngineServices): JobHandler {
  return {
    kind: CLEAN_UP,
    clusterOf: (id) => id.slice(id.indexOf("/") + 1),
    async run(id) {
      const [sessionId = "", ...name] = id.split("/");
      await (await fleet.get(name.join("/")))?.cleanUp(sessionId);
      return null;
    },
  };
}
