import { Failure, messageOf } from "../../domain/failure.ts";

const PLAIN_WORDS: Record<string, string> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was cut",
  EPIPE: "the connection was cut",
  UND_ERR_SOCKET: "the connection was cut",
  ETIMEDOUT: "the connection timed out",
  EHOSTUNREACH: "there is no route to it",
  ENETUNREACH: "there is no route to it",
  ENOTFOUND: "its name does not resolve",
  EAI_AGAIN: "DNS does not answer",
};

const CERTIFICATE = /CERT|SELF_SIGNED|UNABLE_TO_(GET|VERIFY)|^ERR_SSL|^ERR_OSSL/;

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}

/** `fetch` wraps the error that says what happened. */
function innermost(error: unknown): unknown {
  const wraps = error instanceof Error && !(error instanceof Failure) && !codeOf(error);
  return wraps && error.cause ? innermost(error.cause) : error;
}

/** Classifies an error from below HTTP. `server` reads like "Slack at slack.com". */
export function connectionFailure(
  error: unknown,
  server: string,
  remedies: { reach: string; trust: string },
): Failure {
  const cause = innermost(error);
  const code = codeOf(cause);
  if (cause instanceof Failure) {
    return new Failure(cause.kind, `Cannot reach ${server}: ${cause.message}`, cause.remedy, { cause });
  }
  if (CERTIFICATE.test(code)) {
    return new Failure("refused", `TLS to ${server} failed: ${messageOf(cause)}`, remedies.trust, { cause });
  }
  const reason = PLAIN_WORDS[code] ?? messageOf(cause);
  return new Failure("unavailable", `Cannot reach ${server}: ${reason}`, remedies.reach, { cause });
}
