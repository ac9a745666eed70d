import type { NodeCommand } from "../node-shell.ts";
import { script } from "./script.ts";

/** `inside` runs a program in the network namespace of `$pid`, and `part` starts a part of the output. */
const PRELUDE = `
host=$1; shift
inside() { if [ "$pid" = 0 ]; then "$@"; else nsenter -t "$pid" -n "$@"; fi; }
part() { echo; echo "@@ $*"; }`;

export type Parts = Map<string, string[]>;

function partsOf(lines: string[]): Parts {
  const parts: Parts = new Map();
  let current: string[] = [];
  for (const line of lines) {
    if (line.startsWith("@@ ")) {
      current = [];
      parts.set(line.slice(3), current);
    } else current.push(line);
  }
  return parts;
}

/** A script that may enter a pod's network namespace. That takes root on the node, and the image's programs. */
export function namespaceScript<T>(spec: {
  name: string;
  needs: string[];
  text: string;
  args: (string | number)[];
  parse(part: (name: string) => string[], parts: Parts): T;
}): NodeCommand<T> {
  const command = script({
    name: spec.name,
    access: "host-root",
    needs: ["nsenter", ...spec.needs],
    text: `${PRELUDE}\n${spec.text}\nexit 0`,
    args: (hostRoot) => [hostRoot || "/", ...spec.args],
    parse(lines) {
      const parts = partsOf(lines);
      return spec.parse((name) => parts.get(name) ?? [], parts);
    },
  });
  return { ...command, imageTools: true };
}
