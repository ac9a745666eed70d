import { Failure } from "../../domain/failure.ts";

/** Classifies an HTTP status that is not a success. `detail` comes from `quoteAnswer`, and `rights` says what the account needs. */
export function statusFailure(
  service: string,
  what: string,
  status: number,
  detail: string,
  rights: string,
): Failure {
  const reason = `${service} answered ${status} when asked for ${what}${detail && `: ${detail}`}`;
  if (status === 401 || status === 403) return new Failure("denied", reason, rights);
  if (status === 429 || status >= 500)
    return new Failure("unavailable", reason, `Check the health of ${service}.`);
  return new Failure("refused", reason, `Check the URL of ${service}.`);
}

export function unreadable(service: string, what: string): Failure {
  return new Failure(
    "refused",
    `Cannot understand what ${service} answered when asked for ${what}`,
    `Check the URL of ${service}.`,
  );
}
