import type { z } from "zod";
import type { Absent } from "../domain/evidence.ts";
import type { Failure } from "../domain/failure.ts";
import type { ObjectRef } from "../domain/target.ts";

/** A kind of object. Its version, and the first of its groups that is served, come from discovery. */
export interface Resource {
  /** `[""]` for the core group. */
  groups: readonly string[];
  plural: string;
}

export interface Selection {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export type WatchEvent<T> =
  /** Everything there is: first, and after every gap. */
  | { type: "listed"; items: T[] }
  | { type: "changed" | "deleted"; item: T }
  | { type: "interrupted"; reason: string; failure?: Failure };

/** Every call has a time-out and throws `Failure`. Only a 404 gives `absent`. Items carry `apiVersion`. */
export interface KubeReader {
  get<T>(
    resource: Resource,
    at: { name: string; namespace?: string },
    schema: z.ZodType<T>,
  ): Promise<T | Absent>;
  getObject<T>(ref: ObjectRef, schema: z.ZodType<T>): Promise<T | Absent>;
  /** All pages. `absent` when the kind is not served. */
  list<T>(resource: Resource, schema: z.ZodType<T>, selection?: Selection): Promise<T[] | Absent>;
  /** Any other GET, such as a log or a kubelet's stats, capped in size. `date` is the server's clock. */
  text(path: string, query?: Record<string, string>): Promise<{ body: string; date: number } | Absent>;
  /** Runs until aborted, through 410 Gone and restarts of the API server. A kind that is not served is empty. */
  watch<T>(
    resource: Resource,
    schema: z.ZodType<T>,
    options: Selection & { signal: AbortSignal },
  ): AsyncIterable<WatchEvent<T>>;
}

export interface KubeWriter extends KubeReader {
  /** Gives the new object's UID. An eviction that a disruption budget holds back fails with `conflict`. */
  create(ref: ObjectRef, body: object, options?: { subresource?: string }): Promise<string>;
  /** Fails with `conflict` unless the object still has `resourceVersion`. */
  patch(
    ref: ObjectRef,
    resourceVersion: string,
    patch: { merge: object } | { json: object[] },
    options?: { subresource?: string },
  ): Promise<void>;
  /** Conditional on `ref.uid`. An object that is gone already is no error. */
  delete(ref: ObjectRef, options?: { gracePeriodSeconds?: number }): Promise<void>;
}
