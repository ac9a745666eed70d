import { plainLine } from "../domain/text.ts";
import { SECOND } from "../domain/time.ts";
import { outbound } from "./outbound.ts";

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

export function poster(service: string): Post {
  const client = outbound({ service, maxBytes: 2 ** 20 });
  return async (url, body, headers) => {
    const response = await client.fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", "user-agent": "kubemend", ...headers },
      body,
    });
    const answer = await response.text();
    if (response.ok) return answer;

    const reason = `${service} answered ${response.status} ${plainLine(answer, 200)}`.trim();
    if (FINAL.includes(response.status)) throw new Undeliverable(reason);
    const waitMs = retryAfterMs(response.headers.get("retry-after"));
    throw waitMs === undefined ? new Error(reason) : new SlowDown(waitMs);
  };
}
