import { STATUS_CODES } from "node:http";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { Failure, Refusal } from "../../shared/domain/failure.ts";
import { plainLine, sentence } from "../../shared/domain/text.ts";

/** RFC 9457. */
export const ProblemBody = z.object({
  type: z.string(),
  title: z.string(),
  status: z.number(),
  detail: z.string(),
});

/** An answer that is not a success. `detail` is for the caller; a `cause` is only logged. */
export class Problem extends Error {
  readonly status: number;

  constructor(status: number, detail: string, options?: ErrorOptions) {
    super(detail, options);
    this.name = "Problem";
    this.status = status;
  }
}

const REFUSALS = { invalid: 400, forbidden: 403, "not-found": 404, conflict: 409, "too-many": 429 } as const;

export function toProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (error instanceof Refusal) return new Problem(REFUSALS[error.kind], error.message);
  if (error instanceof Failure) {
    return new Problem(503, `${sentence(error.message)} ${error.remedy}`, { cause: error });
  }
  if (error instanceof HTTPException) return new Problem(error.status, error.message);
  return new Problem(500, "kubemend could not answer this request. Its log has the cause.", { cause: error });
}

export function problemResponse({ status, message }: Problem): Response {
  const title = STATUS_CODES[status] ?? "Error";
  const headers = {
    "content-type": "application/problem+json",
    ...(status === 401 && { "www-authenticate": 'Bearer realm="kubemend"' }),
    ...(status === 429 && { "retry-after": "60" }),
    ...(status === 503 && { "retry-after": "1" }),
  };
  const body = { type: "about:blank", title, status, detail: plainLine(message || title, 2000) };
  return new Response(JSON.stringify(body), { status, headers });
}

/** For a write that a sender must repeat if it fails. Alertmanager retries a 503, and never a 4xx. */
export function orShed<T>(storing: Promise<T>): Promise<T> {
  return storing.catch((cause: unknown) => {
    throw new Problem(503, "The store cannot take this now, so it is not acknowledged. Send it again.", {
      cause,
    });
  });
}
