import { z } from "zod";
import { Reclaimable } from "../facts/node-health.ts";
import { defineStep } from "../plan.ts";
import { ObjectRef } from "../target.ts";

/** How much of the systemd journal `reclaimDisk` leaves. */
export const JOURNAL_KEPT = "200M";

export const reclaimDisk = defineStep({
  name: "reclaim-disk",
  input: z.strictObject({ node: z.string(), what: Reclaimable }),
  risk: "approve",
  undo: "impossible",
  describe: ({ node, what }) => ({
    summary:
      what === "images"
        ? `Remove the images that no container uses from ${node}`
        : `Cut the systemd journal on ${node} down to ${JOURNAL_KEPT}`,
    node,
  }),
});

/** The request's UID fixes what is signed, since its spec cannot change. */
export const approveCertificate = defineStep({
  name: "approve-certificate",
  input: z.strictObject({ request: ObjectRef.required({ uid: true }), node: z.string() }),
  risk: "approve",
  undo: "impossible",
  describe: ({ request, node }) => ({
    summary: `Approve the serving certificate that ${node} asks for in ${request.name}`,
    object: request,
    node,
  }),
});
