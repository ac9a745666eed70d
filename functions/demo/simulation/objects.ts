import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { HOUR, iso } from "../../../shared/domain/time.ts";
import { mergePatch } from "./patches.ts";

const StringMap = z.record(z.string(), z.string());

export const KubeObject = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({
    name: z.string(),
    namespace: z.string().optional(),
    uid: z.string().default(() => randomUUID()),
    resourceVersion: z.string().default(""),
    generation: z.number().default(1),
    // What a scenario sets up has been there for a while.
    creationTimestamp: z.string().default(() => iso(Date.now() - 6 * HOUR)),
    labels: StringMap.optional(),
    annotations: StringMap.optional(),
  }),
});
export type KubeObject = z.infer<typeof KubeObject>;

export interface Change {
  type: "changed" | "deleted";
  plural: string;
  object: KubeObject;
}

const BUILT_IN = /^(apps|batch|policy|autoscaling|(?!.*x-k8s).*\.k8s\.io|)$/;

export const groupOf = (apiVersion: string) =>
  apiVersion.includes("/") ? (apiVersion.split("/")[0] ?? "") : "";

function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  return name === "endpoints" ? name : `${name.replace(/([^aeiou])y$/, "$1ie").replace(/s$/, "se")}s`;
}

/** `name`, or `namespace/name`. */
export const idOf = ({ namespace, name }: { namespace?: string; name: string }) =>
  namespace ? `${namespace}/${name}` : name;

/** What a simulated API server holds. Scenarios and tests edit it directly, and that counts as no request. */
export class Objects {
  readonly changes = new EventEmitter<{ change: [Change] }>().setMaxListeners(0);
  /** Rises with every change. */
  revision = 0;
  readonly #byPlural = new Map<string, Map<string, KubeObject>>();
  readonly #served = new Set<string>();

  /** Makes a custom kind known although it has no objects. */
  serve(group: string, plural: string): void {
    this.#served.add(`${plural}.${group}`);
  }

  serves(group: string, plural: string): boolean {
    return BUILT_IN.test(group) || this.#served.has(`${plural}.${group}`);
  }

  all(plural: string): KubeObject[] {
    return [...(this.#byPlural.get(plural)?.values() ?? [])];
  }

  find(plural: string, id: string): KubeObject | undefined {
    return this.#byPlural.get(plural)?.get(id);
  }

  /** Adds or replaces. It fills in the UID, the versions and the creation time. */
  put(body: unknown): KubeObject {
    const object = KubeObject.parse(body);
    const [plural, id] = [pluralOf(object.kind), idOf(object.metadata)];
    const old = this.find(plural, id);
    if (old?.metadata.uid === object.metadata.uid) {
      object.metadata.generation =
        old.metadata.generation + Number(!isDeepStrictEqual(old.spec, object.spec));
    }
    object.metadata.resourceVersion = String(++this.revision);
    this.serve(groupOf(object.apiVersion), plural);
    this.#byPlural.set(plural, (this.#byPlural.get(plural) ?? new Map()).set(id, object));
    this.changes.emit("change", { type: "changed", plural, object });
    return object;
  }

  /** A merge patch: `null` removes a field. */
  edit(plural: string, id: string, patch: object): KubeObject {
    const old = this.find(plural, id);
    if (!old) throw new Error(`The simulated cluster has no ${plural} ${id}`);
    return this.put(mergePatch(old, patch));
  }

  remove(plural: string, id: string): void {
    const object = this.find(plural, id);
    if (!object) return;
    this.#byPlural.get(plural)?.delete(id);
    this.revision++;
    this.changes.emit("change", { type: "deleted", plural, object });
  }
}
