import { on } from "node:events";
import type { z } from "zod";
import type {
  DeleteOptions,
  KubeWriter,
  Resource,
  Selection,
  WatchEvent,
  WriteOptions,
} from "../../../shared/clients/kube.ts";
import { type Absent, absent } from "../../../shared/domain/evidence.ts";
import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import { describeSubject, type ObjectRef } from "../../../shared/domain/target.ts";
import { iso } from "../../../shared/domain/time.ts";
import { type Change, groupOf, idOf, type KubeObject, type Objects } from "./objects.ts";
import { jsonPatch, mergePatch } from "./patches.ts";
import { isSelected } from "./selectors.ts";

export interface Request {
  verb: "get" | "list" | "watch" | "create" | "patch" | "delete";
  /** For `text`, the path. */
  plural: string;
  /** `name`, or `namespace/name`. */
  id?: string;
}

const conflict = (ref: ObjectRef, why: string) =>
  new Failure("conflict", `${describeSubject(ref)} ${why}`, "Look again.");

/** A simulated API server, behind the interface of the real client. It has no admission, so every dry run passes. */
export class SimulatedApi implements KubeWriter {
  requests = 0;
  /** Those that took effect, as "patch felixconfigurations/default". Events, which only report, are left out. */
  readonly writes: string[] = [];
  /** Each runs before every request. One may refresh objects, stall, or throw a `Failure`. */
  readonly before: ((request: Request) => void | Promise<void>)[] = [];
  /** Answers for `text`, such as logs. The first that is not undefined counts. */
  readonly pages: ((path: string, query: Record<string, string>) => string | undefined)[] = [];
  readonly #objects: Objects;

  constructor(objects: Objects) {
    this.#objects = objects;
  }

  async get<T>(
    { groups, plural }: Resource,
    at: { name: string; namespace?: string },
    schema: z.ZodType<T>,
  ): Promise<T | Absent> {
    await this.#admit({ verb: "get", plural, id: idOf(at) });
    const object = this.#objects.find(plural, idOf(at));
    return object && groups.includes(groupOf(object.apiVersion)) ? schema.parse(object) : absent;
  }

  getObject<T>(ref: ObjectRef, schema: z.ZodType<T>): Promise<T | Absent> {
    return this.get({ groups: [groupOf(ref.apiVersion)], plural: ref.plural }, ref, schema);
  }

  async list<T>(
    { groups, plural }: Resource,
    schema: z.ZodType<T>,
    selection: Selection = {},
  ): Promise<T[] | Absent> {
    await this.#admit({ verb: "list", plural });
    const group = groups.find((candidate) => this.#objects.serves(candidate, plural));
    if (group === undefined) return absent;
    return this.#objects
      .all(plural)
      .filter((object) => groupOf(object.apiVersion) === group && isSelected(object, selection))
      .map((object) => schema.parse(object));
  }

  async text(
    path: string,
    query: Record<string, string> = {},
  ): Promise<{ body: string; date: number } | Absent> {
    await this.#admit({ verb: "get", plural: path });
    const body = this.pages.map((page) => page(path, query)).find((page) => page !== undefined);
    return body === undefined ? absent : { body, date: Date.now() };
  }

  async *watch<T>(
    resource: Resource,
    schema: z.ZodType<T>,
    { signal, ...selection }: Selection & { signal: AbortSignal },
  ): AsyncIterable<WatchEvent<T>> {
    try {
      const changes: AsyncIterable<Change[]> = on(this.#objects.changes, "change", { signal });
      const items = await this.list(resource, schema, selection);
      await this.#admit({ verb: "watch", plural: resource.plural });
      yield { type: "listed", items: items === absent ? [] : items };
      for await (const [change] of changes) {
        if (change?.plural !== resource.plural || !isSelected(change.object, selection)) continue;
        yield { type: change.type, item: schema.parse(change.object) };
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async create(ref: ObjectRef, body: object, { subresource, dryRun }: WriteOptions = {}): Promise<string> {
    if (dryRun) return "";
    if (subresource === "eviction") {
      await this.delete(ref);
      return "";
    }
    if (await this.#open("create", ref)) throw conflict(ref, "exists already");
    const { apiVersion, kind, name, namespace } = ref;
    const metadata = { name, namespace, creationTimestamp: iso(Date.now()) };
    if (ref.plural !== "events") this.writes.push(`create ${ref.plural}/${name}`);
    return this.#objects.put(mergePatch(body, { apiVersion, kind, metadata })).metadata.uid;
  }

  async patch(
    ref: ObjectRef,
    resourceVersion: string,
    patch: { merge: object } | { json: object[] },
    { dryRun }: WriteOptions = {},
  ): Promise<void> {
    if (dryRun) return;
    await this.#admit({ verb: "patch", plural: ref.plural, id: idOf(ref) });
    const live = this.#objects.find(ref.plural, idOf(ref));
    if (live?.metadata.resourceVersion !== resourceVersion) throw conflict(ref, "has changed");
    try {
      this.#objects.put("merge" in patch ? mergePatch(live, patch.merge) : jsonPatch(live, patch.json));
    } catch (error) {
      throw new Failure(
        "refused",
        `Cannot patch ${describeSubject(ref)}: ${messageOf(error)}`,
        "Correct the patch.",
      );
    }
    this.writes.push(`patch ${ref.plural}/${ref.name}`);
  }

  async delete(ref: ObjectRef, { resourceVersion, dryRun }: DeleteOptions = {}): Promise<void> {
    if (dryRun) return;
    const live = await this.#open("delete", ref);
    if (!live) return;
    if (ref.uid && ref.uid !== live.metadata.uid) throw conflict(ref, "is another object now");
    if (resourceVersion && resourceVersion !== live.metadata.resourceVersion)
      throw conflict(ref, "has changed");
    this.writes.push(`delete ${ref.plural}/${ref.name}`);
    this.#objects.remove(ref.plural, idOf(ref));
  }

  async #open(verb: Request["verb"], ref: ObjectRef): Promise<KubeObject | undefined> {
    await this.#admit({ verb, plural: ref.plural, id: idOf(ref) });
    return this.#objects.find(ref.plural, idOf(ref));
  }

  async #admit(request: Request): Promise<void> {
    this.requests++;
    for (const hook of this.before) await hook(request);
  }
}
