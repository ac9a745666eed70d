import { createHmac, timingSafeEqual } from "node:crypto";
import { Hono } from "hono";
import { z } from "zod";
import { parseJson } from "../../../shared/domain/json.ts";
import type { Secret } from "../../../shared/domain/secret.ts";
import { MINUTE, SECOND } from "../../../shared/domain/time.ts";
import type { Store } from "../../../shared/store/store.ts";
import { arrivalOf } from "../../api/context.ts";
import { boundedBody } from "../../api/input.ts";
import { documented } from "../../api/openapi.ts";
import { orShed, Problem } from "../../api/problem.ts";
import {
  ACKNOWLEDGE_WITHIN_MS,
  Interaction,
  isFirst,
  type Reply,
  type SlackRequests,
  SlashCommand,
  until,
} from "./payloads.ts";

const WINDOW_MS = 5 * MINUTE;
/** A press carries the whole message that its button is on. */
const BODY_LIMIT = 256 * 1024;

/** Gives the signature and when it was made, if it is Slack's. */
function verified(secret: Secret, headers: Headers, body: Buffer) {
  const timestamp = headers.get("x-slack-request-timestamp") ?? "";
  const signature = headers.get("x-slack-signature") ?? "";
  if (!/^\d{1,12}$/.test(timestamp) || !/^v0=[0-9a-f]{64}$/.test(signature)) {
    throw new Problem(401, "X-Slack-Signature or X-Slack-Request-Timestamp is missing or malformed.");
  }
  const expected = createHmac("sha256", secret.reveal()).update(`v0:${timestamp}:`).update(body).digest();
  if (!timingSafeEqual(expected, Buffer.from(signature.slice("v0=".length), "hex"))) {
    throw new Problem(401, "The signature does not match. Check chat.slack.signingSecret.");
  }
  return { signature, signedAt: Number(timestamp) * SECOND };
}

function parsed<T>(schema: z.ZodType<T>, data: unknown): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  throw new Problem(400, `This is not what Slack sends: ${z.prettifyError(result.error)}`);
}

/** Slash commands and button presses as signed HTTP requests. */
export function slackRoutes(secret: Secret, store: Store, requests: SlackRequests): Hono {
  async function refusalOf({ signature, signedAt }: ReturnType<typeof verified>): Promise<string | null> {
    if (Math.abs((await store.now()) - signedAt) > WINDOW_MS) {
      return "The request's timestamp is more than 5 minutes from now: it is too old, or a clock is wrong.";
    }
    return (await isFirst(store, signature))
      ? null
      : "This request was received before; a replay is refused.";
  }

  const routes = new Hono();
  function route(
    name: string,
    summary: string,
    handle: (form: Record<string, string>, by: number) => Promise<Reply>,
  ) {
    routes.post(
      `/webhooks/slack/${name}`,
      documented({ summary }),
      boundedBody({ limit: BODY_LIMIT }),
      async (c) => {
        const deadline = arrivalOf(c) + ACKNOWLEDGE_WITHIN_MS;
        const form = Object.fromEntries(new URLSearchParams(c.var.body.toString()));
        // Slack's check of the certificate, which it does not sign.
        if (form.ssl_check === "1") return c.body(null, 200);

        const signed = verified(secret, c.req.raw.headers, c.var.body);
        // A request that a cold start has made late is still taken, since its answer can go by the response URL.
        const refusal = await until(
          Date.now() + ACKNOWLEDGE_WITHIN_MS + SECOND / 2,
          orShed(refusalOf(signed)),
        );
        if (refusal === undefined)
          throw new Problem(503, "The store is slow to answer, and nothing was done.");
        if (refusal !== null) throw new Problem(401, refusal);
        return c.json(await handle(form, deadline));
      },
    );
  }

  route("commands", "A /kubemend command, signed by Slack", (form, deadline) =>
    requests.command(parsed(SlashCommand, form), deadline),
  );
  route("interactions", "A button press, signed by Slack", (form, deadline) =>
    requests.interaction(parsed(Interaction, parseJson(z.unknown(), form.payload)), deadline),
  );
  return routes;
}
