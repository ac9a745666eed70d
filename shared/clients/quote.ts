import { redactText } from "../domain/redact.ts";
import { clip, plainLine } from "../domain/text.ts";

/** Masking a shorter text would garble the answer, and hide next to nothing. */
const SHORTEST = 4;

/**
 * Part of an outside service's answer, as one line that may go into a message, the log or the journal. Servers and
 * proxies echo requests, so the credentials that were `sent` are masked along with all that looks like a secret.
 * It masks before it cuts, since half of a secret matches nothing.
 */
export function quoteAnswer(answer: string, sent: readonly (string | undefined)[], limit = 200): string {
  const secrets = sent
    .flatMap((secret) => (secret && secret.length >= SHORTEST ? [secret, encodeURIComponent(secret)] : []))
    .sort((a, b) => b.length - a.length);
  const masked = secrets.reduce((rest, secret) => rest.replaceAll(secret, "REDACTED"), answer);
  return plainLine(redactText(clip(masked, limit * 8)), limit);
}

/** The value of an Authorization header, without its scheme. */
export const credentialIn = (header: string | undefined) => header?.split(" ").at(-1);
