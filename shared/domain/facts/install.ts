import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { describeSubject, ObjectRef } from "../target.ts";
import { lastChange, type Metadata } from "./metadata.ts";
import { Place, placeName } from "./network.ts";

/** The kinds without which calico-node cannot start, or its plugin cannot give a pod an address. */
export const NEEDED_CALICO_KINDS = [
  "bgpconfigurations",
  "blockaffinities",
  "clusterinformations",
  "felixconfigurations",
  "ipamblocks",
  "ipamhandles",
  "ippools",
];

/** When an object was made or last edited, in epoch milliseconds. Writes to its status do not count. */
const ChangedAt = z.number();

/** `absent` when none of Calico's kinds is served. */
export const calicoCrds = defineFact({
  name: "calico-crds",
  args: z.void(),
  value: z.object({ served: z.array(z.string()), changedAt: ChangedAt }),
  describe: () => "Calico's CRDs",
});

export const objectStamp = defineFact({
  name: "object-stamp",
  args: ObjectRef,
  value: z.object({ changedAt: ChangedAt }),
  describe: (ref) => describeSubject(ref),
});

/** The ClusterRoleBindings that name a ServiceAccount or one of its own groups. */
export const accountGrants = defineFact({
  name: "account-grants",
  args: z.object({ namespace: z.string(), name: z.string() }),
  value: z.array(
    z.object({
      binding: z.string(),
      role: z.string(),
      roleExists: z.boolean(),
      /** The role lets it read ClusterInformation, which is the first thing that calico-node asks for. */
      readsCalico: z.boolean(),
      changedAt: ChangedAt,
    }),
  ),
  describe: ({ namespace, name }) => `the rights of ServiceAccount ${namespace}/${name}`,
});

/** Those of the paths that exist, with the time since each was written, by the host's own clock. */
export const hostFiles = defineFact({
  name: "host-files",
  args: z.object({ place: Place, paths: z.array(z.string().startsWith("/")) }),
  value: z.array(z.object({ path: z.string(), ageMs: z.number() })),
  describe: ({ place }) => `the files on ${placeName(place)}`,
});

export const fileDigest = defineFact({
  name: "file-digest",
  args: z.object({ place: Place, path: z.string().startsWith("/") }),
  value: z.hash("sha256"),
  describe: ({ place, path }) => `the checksum of ${path} on ${placeName(place)}`,
});

export const folderEntries = defineFact({
  name: "folder-entries",
  args: z.object({ place: Place, path: z.string().startsWith("/") }),
  value: z.array(z.string()),
  describe: ({ place, path }) => `the files in ${path} on ${placeName(place)}`,
});

export const WRAPPER = "calicoctl.sh";
/** The second is Flatcar's. */
export const WRAPPER_FOLDERS = ["/usr/local/bin", "/opt/bin"] as const;

/** What Kubespray's own check would see: the answer of `calicoctl.sh version`. */
export const wrapperAnswer = defineFact({
  name: "calicoctl-version",
  args: z.object({ place: Place, folder: z.enum(WRAPPER_FOLDERS) }),
  value: z.object({
    clientVersion: z.string().optional(),
    clusterVersion: z.string().optional(),
    clusterInformation: z.enum(["present", "missing", "unknown"]),
    error: z.string().optional(),
  }),
  describe: ({ place }) => `the answer of ${WRAPPER} version on ${placeName(place)}`,
});

export const ManifestObject = z.object({ object: ObjectRef, body: z.record(z.string(), z.unknown()) });
export type ManifestObject = z.infer<typeof ManifestObject>;

export const ManifestGaps = z.object({
  /** The tag of its calico-node image. */
  version: z.string().optional(),
  /** In the order in which to create them. */
  missing: z.array(ManifestObject),
  /** Objects of kinds that kubemend never creates. */
  leftOut: z.array(z.string()),
});
export type ManifestGaps = z.infer<typeof ManifestGaps>;

/** The objects of a manifest on kubemend's own disk that the cluster lacks. */
export const manifestGaps = defineFact({
  name: "manifest-gaps",
  args: z.object({ file: z.string() }),
  value: ManifestGaps,
  describe: ({ file }) => `what the cluster lacks of ${file}`,
});

/** `v3.22.1` out of an image's name. A digest or a moving tag gives none. */
export function versionInImage(image: string): string | undefined {
  return /:(v\d+\.\d+\.\d+)[^/]*$/.exec(image)?.[1];
}

export const timeOf = (timestamp: string | null | undefined): number => Date.parse(timestamp ?? "") || 0;

export function changedAt(metadata: Metadata): number {
  return Math.max(timeOf(metadata.creationTimestamp), timeOf(lastChange(metadata)?.at));
}
