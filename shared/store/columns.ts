import { hash } from "node:crypto";

// PostgreSQL refuses NUL, and both drivers turn a lone surrogate into U+FFFD. U+0001 is the escape.
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to find
const UNSTORABLE = /[\x00\x01\p{Cs}]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: as above
const ESCAPED = /\x01([0-9a-f]{4})/g;

/** Two of these, at three bytes a character, still fit in one PostgreSQL index entry. */
const LONGEST_KEY = 400;

export function escapeText(text: string): string {
  return text.replace(UNSTORABLE, (unit) => `\x01${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function unescapeText(text: string): string {
  return text.replace(ESCAPED, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** 96 bits of the text's hash. */
export function shortHash(text: string): string {
  return hash("sha256", escapeText(text), "base64url").slice(0, 16);
}

/** Any text, as a value that both databases can index. It keeps order and prefixes. */
export function keyOf(text: string): string {
  const escaped = escapeText(text);
  if (escaped.length <= LONGEST_KEY) return escaped;
  return `${escapeText(escaped.slice(0, LONGEST_KEY))}\x01#${shortHash(text)}`;
}

export function keyOrNull(text: string | null | undefined): string | null {
  return text === null || text === undefined ? null : keyOf(text);
}

export function keyIfGiven(text: string | undefined): string | undefined {
  return text === undefined ? undefined : keyOf(text);
}

/** Sorts after every key that starts with `prefix`. */
export function pastPrefix(prefix: string): string {
  return `${prefix}\u{10ffff}`;
}

/** A time or a duration as a bigint column takes it. */
export function wholeMs(ms: number): number {
  return Math.min(Math.ceil(ms), Number.MAX_SAFE_INTEGER);
}
