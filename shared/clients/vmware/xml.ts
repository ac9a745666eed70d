import type { Element } from "@xmldom/xmldom";
import { messageOf } from "../../domain/failure.ts";

const SCHEMA_INSTANCE = "http://www.w3.org/2001/XMLSchema-instance";
const DEEPEST = 24;

/** The member that holds an element's `xsi:type`, under whatever prefix the document gave that namespace. */
export const TYPE = "_typeName";

function plain(element: Element, depth: number): unknown {
  const members = new Map<string, unknown[]>();
  const add = (name: string, value: unknown) => members.get(name)?.push(value) ?? members.set(name, [value]);
  for (const { namespaceURI, localName, value } of element.attributes) {
    if (namespaceURI === SCHEMA_INSTANCE && localName === "type") add(TYPE, value.replace(/^.*:/, ""));
    else if (!namespaceURI && localName) add(localName, value);
  }
  const children = [...element.children];
  if (children.length === 0) {
    if (members.size === 0) return element.textContent;
    add("value", element.textContent);
  }
  if (depth < DEEPEST) for (const child of children) add(child.localName ?? "", plain(child, depth + 1));
  return Object.fromEntries(
    [...members].map(([name, values]) => [name, values.length === 1 ? values[0] : values]),
  );
}

/**
 * The root element in the shape that its JSON twin would have: attributes and children become members,
 * repeated ones lists, and the text of a leaf with attributes `value`. Throws `SyntaxError`.
 */
export async function parseXml(text: string): Promise<unknown> {
  const { DOMParser } = (await import("@xmldom/xmldom")).default;
  if (/<!DOCTYPE/i.test(text)) throw new SyntaxError("it has a DOCTYPE");
  const onError = (level: string, message: string) => {
    if (level !== "warning") throw new SyntaxError(message);
  };
  try {
    const root = new DOMParser({ onError }).parseFromString(text, "text/xml").documentElement;
    return root && plain(root, 0);
  } catch (error) {
    throw new SyntaxError(messageOf(error).split("\n")[0]);
  }
}

/** A member by its path, in any case: VMware's senders disagree on whether it is `Vm` or `vm`. */
export function memberAt(value: unknown, ...path: string[]): unknown {
  const [name, ...rest] = path;
  if (name === undefined) return value;
  if (typeof value !== "object" || value === null) return undefined;
  const wanted = name.toLowerCase();
  return memberAt(Object.entries(value).find(([key]) => key.toLowerCase() === wanted)?.[1], ...rest);
}

/** Undefined for anything that is empty or not a scalar. */
export function textAt(value: unknown, ...path: string[]): string | undefined {
  const found = memberAt(value, ...path);
  const scalar = typeof found === "object" ? memberAt(found, "value") : found;
  return ["string", "number", "boolean"].includes(typeof scalar) ? String(scalar) || undefined : undefined;
}

/** XML does not tell a list of one from a single member. */
export function listAt(value: unknown, ...path: string[]): unknown[] {
  const found = memberAt(value, ...path);
  return Array.isArray(found) ? found : found === undefined || found === null ? [] : [found];
}
