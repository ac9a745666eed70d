// Holds every import in the source to the table in folders.mjs. Usage: lint-imports.mjs [ROOT]
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseSync, Visitor } from "oxc-parser";
import { folders } from "./folders.mjs";

const TABLE = "scripts/folders.mjs";
const FAULTS = "functions/playbooks/faults";
const PURE = /^(functions\/playbooks|shared\/domain)\//;
const PURE_MODULES = [
  "zod",
  "yaml",
  "croner",
  "ipaddr.js",
  "fastest-levenshtein",
  "node:crypto",
  "node:util",
];

const root = process.argv[2] ?? ".";
const rows = Object.keys(folders);
const covers = (pattern, folder) =>
  pattern.endsWith("/**") ? `${folder}/`.startsWith(pattern.slice(0, -2)) : folder === pattern;

/** Each import's specifier, or null for a form that this script or Biome's check for cycles cannot follow. */
function importsIn(file) {
  const found = [];
  const note = ({ source }) => source && found.push(source.value ?? null);
  const refuse = () => found.push(null);
  new Visitor({
    ImportDeclaration: note,
    ImportExpression: note,
    ExportNamedDeclaration: note,
    ExportAllDeclaration: note,
    TSImportType: refuse,
    TSImportEqualsDeclaration: refuse,
  }).visit(parseSync(file, readFileSync(join(root, file), "utf8")).program);
  return found;
}

/** A folder with an index.ts is one fault. In any other, each file is one. */
function faultOf(file) {
  if (!dirname(file).startsWith(`${FAULTS}/`)) return undefined;
  return existsSync(join(root, dirname(file), "index.ts")) ? dirname(file) : file;
}

function objectionTo(file, specifier) {
  if (!specifier.startsWith("."))
    return PURE.test(file) && !PURE_MODULES.includes(specifier) && "playbooks and the domain must stay pure";
  const target = join(dirname(file), specifier);
  const [from, to] = [dirname(file), dirname(target)];
  if (faultOf(file) && faultOf(target) && faultOf(file) !== faultOf(target))
    return "no fault imports another; move what they share to lib";
  if (from === to || target === "package.json") return false;
  if (!folders[from].some((pattern) => covers(pattern, to)))
    return `${TABLE} does not let ${from} import ${to}`;
  // A folder imports only those listed above it, so there can be no cycle.
  return !rows.slice(0, rows.indexOf(from)).includes(to) && `${to} is not listed above ${from} in ${TABLE}`;
}

function problemsIn(file) {
  if (!rows.includes(dirname(file))) return [`${file}: give its folder a row in ${TABLE}.`];
  return importsIn(file).flatMap((specifier) => {
    if (specifier === null)
      return `${file}: write each import as a statement, or as import("…") of a plain string.`;
    const objection = objectionTo(file, specifier);
    return objection ? `${file} imports ${specifier}: ${objection}.` : [];
  });
}

const problems = ["functions", "queues", "shared"]
  .flatMap((top) => readdirSync(join(root, top), { recursive: true }).map((file) => join(top, file)))
  .filter((file) => /\.[cm]?[jt]sx?$/.test(file))
  .flatMap(problemsIn);
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
