// Puts every mutant of a file into its source at once, each behind a switch, so that one process can try them all.
import { parseSync } from "oxc-parser";

const BOUNDARY = { "<": "<=", "<=": "<", ">": ">=", ">=": ">" };
/** No rule is about a single millisecond, so comparisons of times keep their boundary. */
const ABOUT_TIME = /\b(now|at|since)\b|At\b|\.id\b/;

/** What may stand in for a node, by the name of the change. `code` is its source, with the mutants inside it. */
function replacements(node, parent, key, text, codeOf) {
  const found = {};
  if (key === "test") Object.assign(found, { "always true": "true", "always false": "false" });
  if (parent.type === "LogicalExpression" && parent.operator !== "??" && node.operator !== parent.operator)
    found["left out"] = parent.operator === "&&" ? "true" : "false";
  if (node.type === "BinaryExpression" && BOUNDARY[node.operator] && !ABOUT_TIME.test(text))
    found["off by one"] = `${codeOf(node.left)} ${BOUNDARY[node.operator]} ${codeOf(node.right)}`;
  if (node.type === "CallExpression" && node.callee.property?.name === "filter")
    found["not filtered"] = codeOf(node.callee.object);
  if (parent.type === "ExpressionStatement" && node.type === "AwaitExpression")
    found["not run"] = "undefined";
  return found;
}

export function instrument(file, source, mutants) {
  const textOf = ({ start, end }) => source.slice(start, end);
  const childrenOf = (node) =>
    Object.entries(node)
      .flatMap(([key, value]) => [value].flat().flatMap((child) => (child?.type ? { key, child } : [])))
      .sort((a, b) => a.child.start - b.child.start);

  function add(node, change, within = "") {
    const name = `${file}: ${within}${textOf(node).replace(/\s+/g, " ").slice(0, 90)}: ${change}`;
    const twins = mutants.filter((other) => other.name.startsWith(name)).length;
    const line = source.slice(0, node.start).split("\n").length;
    return `globalThis.mutant(${mutants.push({ name: twins > 0 ? `${name} (${twins + 1})` : name, line }) - 1})`;
  }

  function rewrite(node, parent, key, property) {
    let [code, at] = ["", node.start];
    for (const { key, child } of childrenOf(node)) {
      // A shorthand property has its key and its value in one place.
      if (child.start < at) continue;
      code +=
        source.slice(at, child.start) + rewrite(child, node, key, node.key ? textOf(node.key) : property);
      at = child.end;
    }
    code += source.slice(at, node.end);
    if (parent?.type === "ArrayExpression" && /Guard$/.test(node.name ?? ""))
      return `(input) => ${add(node, "removed", `${property}: `)} ? undefined : ${code}(input)`;
    for (const [change, other] of Object.entries(
      parent ? replacements(node, parent, key, textOf(node), textOf) : {},
    ))
      code = `(${add(node, change)} ? (${other}) : (${code}))`;
    return code;
  }
  return rewrite(parseSync(file, source).program);
}
