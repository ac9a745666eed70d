import { z } from "zod";
import { isMap } from "../../../shared/domain/field-path.ts";

/** RFC 7386. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch;
  const merged = isMap(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else merged[key] = mergePatch(merged[key], value);
  }
  return merged;
}

const Operation = z.object({
  op: z.enum(["add", "replace", "remove"]),
  path: z.string(),
  value: z.unknown().optional(),
});

function edit(parent: unknown, [key = "", ...rest]: string[], operation: z.infer<typeof Operation>): unknown {
  const { op, path, value } = operation;
  const inserts = op === "add" && rest.length === 0;
  const put = (old: unknown) =>
    rest.length > 0 ? [edit(old, rest, operation)] : op === "remove" ? [] : [value];
  if (Array.isArray(parent)) {
    const index = key === "-" ? parent.length : Number(key);
    if (index < parent.length + Number(inserts))
      return parent.toSpliced(index, inserts ? 0 : 1, ...put(parent[index]));
  } else if (isMap(parent) && (inserts || key in parent)) {
    const { [key]: old, ...others } = parent;
    return { ...others, ...Object.fromEntries(put(old).map((item) => [key, item])) };
  }
  throw new Error(`${path} does not exist`);
}

/** The writing operations of RFC 6902. */
export function jsonPatch(target: unknown, operations: object[]): unknown {
  return z
    .array(Operation)
    .parse(operations)
    .reduce((document, operation) => {
      const keys = operation.path.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
      return edit(document, keys.slice(1), operation);
    }, target);
}

export function valueAt(root: unknown, dottedPath: string): unknown {
  return dottedPath
    .split(".")
    .reduce(
      (parent, key) =>
        isMap(parent) ? parent[key] : Array.isArray(parent) ? parent[Number(key)] : undefined,
      root,
    );
}
