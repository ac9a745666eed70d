import { z } from "zod";
import { type Absent, absent } from "../../domain/evidence.ts";
import { Failure } from "../../domain/failure.ts";
import { MINUTE } from "../../domain/time.ts";
import type { Resource } from "../kube.ts";
import type { Api } from "./api.ts";
import { decodeJson } from "./decode.ts";

/** At v1 on every Kubernetes that is still in use. */
const BUILT_IN = new Set([
  "apps",
  "batch",
  "policy",
  "apiextensions.k8s.io",
  "certificates.k8s.io",
  "coordination.k8s.io",
  "discovery.k8s.io",
  "rbac.authorization.k8s.io",
]);

// "Not served" is evidence, so it rests on a list no older than one round of probes.
const FRESH_MS = 300;
const USABLE_MS = 10 * MINUTE;

const Version = z.object({ groupVersion: z.string() });
const Groups = z.object({
  groups: z.array(
    z.object({ name: z.string(), versions: z.array(Version), preferredVersion: Version.optional() }),
  ),
});

export const notServed: unique symbol = Symbol("not served");

/** Tries each version that may serve the kind, the best first, until `call` finds that one does. */
export type AtServedVersion = <T>(
  resource: Resource,
  call: (apiVersion: string) => Promise<T | typeof notServed>,
) => Promise<T | Absent>;

export function discovery(api: Api): AtServedVersion {
  let cached: { at: number; versions: Promise<Map<string, string[]>> } | undefined;
  const lastServed = new Map<string, { apiVersion: string; at: number }>();

  async function fetchVersions(): Promise<Map<string, string[]>> {
    const { notFound, body } = await api.send({ intent: { verb: "get", resource: "/apis" }, path: "/apis" });
    const what = () => `the API groups of cluster ${api.cluster}`;
    if (notFound)
      throw new Failure("refused", `Cannot find ${what()}`, "Check the server's URL in the kubeconfig.");
    return new Map(
      decodeJson(Groups, body, what).groups.map(({ name, versions, preferredVersion }) => [
        name,
        [preferredVersion ?? [], versions].flat().map(({ groupVersion }) => groupVersion),
      ]),
    );
  }

  async function candidates({ groups }: Resource, notBefore: number): Promise<string[]> {
    if (groups[0] === "") return ["v1"];
    if (BUILT_IN.has(groups[0] ?? "")) return [`${groups[0]}/v1`];
    if (!cached || cached.at < notBefore) {
      const mine = { at: Date.now(), versions: fetchVersions() };
      cached = mine;
      mine.versions.catch(() => {
        if (cached === mine) cached = undefined;
      });
    }
    const versions = await cached.versions;
    return groups.flatMap((group) => versions.get(group) ?? []);
  }

  return async (resource, call) => {
    const key = `${resource.plural}.${resource.groups}`;
    const askedAt = Date.now();
    const last = lastServed.get(key);
    const remembered = last && askedAt - last.at < USABLE_MS ? [last.apiVersion] : [];
    const tried = new Set<string>();
    for (const maxAgeMs of [USABLE_MS, FRESH_MS]) {
      for (const apiVersion of [...remembered, ...(await candidates(resource, askedAt - maxAgeMs))]) {
        if (tried.has(apiVersion)) continue;
        tried.add(apiVersion);
        const result = await call(apiVersion);
        if (result === notServed) continue;
        if (!remembered.includes(apiVersion)) lastServed.set(key, { apiVersion, at: askedAt });
        return result;
      }
    }
    return absent;
  };
}
