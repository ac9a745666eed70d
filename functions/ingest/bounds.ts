import { plainLine } from "../../shared/domain/text.ts";

const MAX_LABELS = 64;
const MAX_NAME = 128;
const MAX_VALUE = 512;
const PRINTABLE_ASCII = /^[ -~]*$/;

const isBounded = (text: string, limit: number) => text.length <= limit && PRINTABLE_ASCII.test(text);

/** A sender's text as one bounded line that every store can hold. */
export function boundedText(text: string, limit = MAX_VALUE): string {
  if (isBounded(text, limit)) return text;
  return plainLine(text, limit).replace(/\p{Surrogate}/gu, "\ufffd");
}

/** When there are too many, those named in `essential` are kept first. */
export function boundedLabels(
  labels: Record<string, string>,
  essential: readonly string[] = [],
): Record<string, string> {
  let entries = Object.entries(labels);
  const fits = ([name, value]: [string, string]) => isBounded(name, MAX_NAME) && isBounded(value, MAX_VALUE);
  if (entries.length <= MAX_LABELS && entries.every(fits)) return labels;
  if (entries.length > MAX_LABELS) {
    const rank = ([name]: [string, string]) => (essential.includes(name) ? 0 : 1);
    entries = entries.sort((a, b) => rank(a) - rank(b)).slice(0, MAX_LABELS);
  }
  return Object.fromEntries(
    entries.map(([name, value]) => [boundedText(name, MAX_NAME), boundedText(value)]),
  );
}
