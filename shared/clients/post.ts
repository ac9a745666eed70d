import { z } from "zod";
import { SECOND } from "../domain/time.ts";
import { outbound } from "./outbound.ts";
import { quoteAnswer } from "./quote.ts";

/** The receiver said when to come back. */
export class SlowDown extends Error {
  readonly waitMs: number;

  constructor(waitMs: number) {
    super(`The receiver asks for a wait of ${waitMs} ms`);
    this.waitMs = waitMs;
  }
}

/** The receiver will never take this notice, and it must not block those behind it. */
export class Undeliverable extends Error {}

/** Posts JSON, and gives the body of a 2xx answer. */
export type Post = (url: string, body: string, headers?: Record<string, string>) => Promise<string>;

/** These are about the notice, or say that the endpoint has gone. A wrong credential or URL can be mended. */
const FINAL = [400, 410, 413, 415, 422];

/** `Retry-After` is a number of seconds or a date. */
function retryAfterMs(header: string | null): number | undefined {
  if (header === null) return undefined;
  const waitMs = /^\d+$/.test(header) ? Number(header) * SECOND : Date.parse(header) - Date.now();
  return Number.isNaN(waitMs) ? undefined : waitMs;
}

const MattermostError = z.object({ id: z.string().regex(/^[\w.]+\.app_error$/) });
/** Mattermost answers 400 for a webhook that it does not know. Newer servers give the first id for any refusal. */
const UNKNOWN_WEBHOOK = /^web\.incoming_webhook\.(general|invalid)\./;

function mattermostErrorIn(answer: string): string | undefined {
  try {
    return MattermostError.parse(JSON.parse(answer)).id;
  } catch {
    return undefined;
  }
}

/** A webhook's key is some part of its URL. The short parts are words such as `hooks`. */
function keysIn(url: string): string[] {
  const { pathname, searchParams } = new URL(url);
  return [...pathname.split("/"), ...searchParams.values()].filter((part) => part.length >= 8);
}

/** `secrets` are those that the bodies hold. */
export function poster(service: string, secrets: readonly string[] = []): Post {
  const client = outbound({ service, maxBytes: 2 ** 20 });
  return async (url, body, headers) => {
    const response = await client.fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", "user-agent": "kubemend", ...headers },
      body,
    });
    const answer = await response.text();
    if (response.ok) return answer;

    // Mattermost's message holds the webhook's key, and says no more than its id.
    const id = mattermostErrorIn(answer);
    const said = quoteAnswer(id ?? answer, [...keysIn(url), ...secrets]);
    const reason = `${service} answered ${response.status} ${said}`.trim();
    if (FINAL.includes(response.status) && !UNKNOWN_WEBHOOK.test(id ?? "")) throw new Undeliverable(reason);
    const waitMs = retryAfterMs(response.headers.get("retry-after"));
    throw waitMs === undefined ? new Error(reason) : new SlowDown(waitMs);
  };
}
