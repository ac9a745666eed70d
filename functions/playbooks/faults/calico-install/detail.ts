import { z } from "zod";
import { Advice } from "../../../../shared/domain/advice.ts";
import { ManifestObject, WRAPPER_FOLDERS } from "../../../../shared/domain/facts/install.ts";
import { ObjectRef } from "../../../../shared/domain/target.ts";
import { Duration } from "../../../../shared/domain/time.ts";
import { Installer } from "../../cni/calico/installers.ts";

export const Settings = z.strictObject({
  settle: Duration.prefault("2m").describe(
    "How long an install may stand still before it counts as abandoned",
  ),
  manifestFile: z
    .string()
    .min(1)
    .optional()
    .describe("The manifest that Calico was being installed from. Its missing objects may be created"),
});
export type Settings = z.infer<typeof Settings>;

export const Detail = z.object({
  state: z.literal("partial"),
  version: z.string().optional(),
  installer: Installer.default("unknown"),
  /** From the manifest. This and the next two finish the install, and are empty when only its installer can. */
  create: z.array(ManifestObject).default([]),
  restart: z.array(z.object({ pod: ObjectRef, node: z.string() })).default([]),
  /** A DaemonSet whose controller has backed off, and the count in its annotation. */
  nudge: z.object({ set: ObjectRef, from: z.string().nullable() }).optional(),
  /** The manifest could not be held against a version in the cluster. */
  unmatched: z.boolean().optional(),
  /** Wrappers that would make the installer's next run fail. */
  wrappers: z
    .array(z.object({ node: z.string(), folder: z.enum(WRAPPER_FOLDERS), sha256: z.string() }))
    .default([]),
  /** Commands for this very case, ahead of the general advice. */
  advice: Advice.default([]),
});
export type Detail = z.infer<typeof Detail>;

/** Any edit makes the DaemonSet controller try again at once. This one changes no pod. */
export const NUDGE = "kubemend.io/retries";
