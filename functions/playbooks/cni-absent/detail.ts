import { z } from "zod";
import { Duration } from "../../../shared/domain/time.ts";

export const Settings = z.strictObject({
  /** How long a cluster that chose no CNI may go without one. */
  patience: Duration.prefault("1h"),
  /** How long a bundled CNI, or a kubelet, may take to start. */
  settle: Duration.prefault("2m"),
});
export type Settings = z.infer<typeof Settings>;

export const Detail = z
  .object({ distribution: z.enum(["rke2", "k3s"]), job: z.string(), node: z.string() })
  .partial();
export type Detail = z.infer<typeof Detail>;
