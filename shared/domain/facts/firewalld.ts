import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { familyOf } from "../ip.ts";

/** A port, for anyone or for one source; or else a source that is bound to the zone. */
export const Opening = z
  .strictObject({
    zone: z.string().regex(/^\w[\w+-]*$/),
    port: z
      .strictObject({ number: z.number().int().min(1).max(65_535), protocol: z.enum(["tcp", "udp"]) })
      .optional(),
    source: z.union([z.cidrv4(), z.cidrv6()]).optional(),
  })
  .refine(({ port, source }) => port ?? source, "needs a port or a source");
export type Opening = z.infer<typeof Opening>;

/** What follows `--add-`, `--remove-` or `--query-`. */
export function optionOf({ port, source }: Opening): string {
  if (!port) return `source=${source}`;
  if (!source) return `port=${port.number}/${port.protocol}`;
  const family = familyOf(source).toLowerCase();
  return `rich-rule=rule family=${family} source address=${source} port port=${port.number} protocol=${port.protocol} accept`;
}

export const STATES = ["runtime", "permanent"] as const;

/** `elsewhere` is for a source that another zone has. */
export const IsOpen = z.enum(["yes", "no", "elsewhere"]);

/** In the order of the openings. */
export const firewalldState = defineFact({
  name: "firewalld-state",
  args: z.object({ node: z.string(), openings: z.array(Opening) }),
  value: z.array(z.object({ runtime: IsOpen, permanent: IsOpen })),
  describe: ({ node }) => `what firewalld admits on ${node}`,
});
