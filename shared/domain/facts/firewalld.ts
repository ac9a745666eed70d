import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { familyOf } from "../ip.ts";

/** A port for one source, or else a source that is bound to the zone. No step opens a port to anyone. */
export const Opening = z.strictObject({
  zone: z.string().regex(/^\w[\w+-]*$/),
  port: z
    .strictObject({ number: z.number().int().min(1).max(65_535), protocol: z.enum(["tcp", "udp"]) })
    .optional(),
  source: z.union([z.cidrv4(), z.cidrv6()]),
});
export type Opening = z.infer<typeof Opening>;

/** An opening as advice may word it: in the default zone, or for a whole IP protocol. */
export interface Admission {
  zone?: string;
  port?: { number: number; protocol: string };
  protocol?: string;
  source?: string;
}

/** What follows `--add-`, `--remove-` or `--query-`. */
export function optionOf({ port, protocol, source }: Admission): string {
  if (!port && !protocol) return `source=${source}`;
  if (!source) return port ? `port=${port.number}/${port.protocol}` : `protocol=${protocol}`;
  const what = port ? `port port=${port.number} protocol=${port.protocol}` : `protocol value=${protocol}`;
  return `rich-rule=rule family=${familyOf(source).toLowerCase()} source address=${source} ${what} accept`;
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
