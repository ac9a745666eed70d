import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { MetadataWithFieldSets } from "./metadata.ts";

export const FelixVariable = z.object({
  name: z.string(),
  /** Undefined when it cannot be read; `hiddenIn` then says where it is. */
  value: z.string().optional(),
  hiddenIn: z.string().optional(),
  /** Where the value comes from, unless it is a literal in the pod. */
  configMap: z.object({ metadata: MetadataWithFieldSets, key: z.string() }).optional(),
});
export type FelixVariable = z.infer<typeof FelixVariable>;

/** What a calico-node container starts Felix with. Pods of one template share one. */
export const FelixProfile = z.object({
  image: z.string(),
  /** Every `FELIX_` variable, with `valueFrom` and `envFrom` resolved. Of two with one name, the later counts. */
  variables: z.array(FelixVariable),
  /** Places that may set anything that no variable does, and that cannot be read. */
  blindSpots: z.array(z.string()),
});
export type FelixProfile = z.infer<typeof FelixProfile>;

/** The running calico-node pods, whose environment may lag behind their template. `absent` without the DaemonSet. */
export const felixAgents = defineFact({
  name: "calico-felix-agents",
  args: z.void(),
  value: z.object({
    template: FelixProfile,
    groups: z.array(
      z.object({
        profile: FelixProfile,
        agents: z.array(z.object({ node: z.string(), ready: z.boolean() })),
      }),
    ),
  }),
  describe: () => "the environment of the calico-node pods",
});
