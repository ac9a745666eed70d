import { readFile } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

export class NotText extends Error {
  constructor() {
    super("it holds NUL bytes, so it is binary, or UTF-16 with no byte order mark. Save it as UTF-8");
  }
}

/** WHATWG's "decode": UTF-8, unless a byte order mark says UTF-16, as PowerShell writes. Throws `NotText`. */
export function decodeText(bytes: Uint8Array): string {
  const text = legacyHookDecode(bytes);
  if (text.includes("\0")) throw new NotText();
  return text;
}

/** For any file that a person saves. `whyUnreadable` words what it throws. */
export const readText = (file: string): Promise<string> => readFile(file).then(decodeText);
