// Holds every import in the source to the table in folders.mjs. Usage: lint-imports.mjs [ROOT]
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseSync, Visitor } from "oxc-parser";
import { faultFolders, folders } from "./folders.mjs";

const TABLE = "scripts/folders.mjs";
const PURE = /^(functions\/playbooks|shared\/domain)\//;
const PURE_MODULES = ["zod", "yaml", "croner", "ipaddr.js", "node:crypto", "node:util"];

const root = process.argv[2] ?? ".";
const rows = Object.keys(folders);
const covers = (pattern, folder) =>
  pattern.endsWith("/**") ? `${folder}/`.startsWith(pattern.slice(0, -2)) : folder === pattern;

function importsIn(file) {
  const found = [];
  const note = ({ source }) => typeof source?.value === "string" && found.push(source.value);
  new Visitor({
    ImportDeclaration: note,
    ImportExpression: note,
    ExportNamedDeclaration: note,
    ExportAllDeclaration: note,
    TSImportType: note,
  }).visit(parseSync(file, readFileSync(join(root, file), "utf8")).program);
  return found;
}

function objectionTo(file, specifier) {
  if (!specifier.startsWith("."))
    return PURE.test(file) && !PURE_MODULES.includes(specifier) && "playbooks and the domain must stay pure";
  const target = join(dirname(file), specifier);
  const [from, to] = [dirname(file), dirname(target)];
  if (from === to)
    return faultFolders.includes(from) && "no fault imports another; move what they share to lib";
  if (target === "package.json") return false;
  if (!folders[from].some((pattern) => covers(pattern, to)))
    return `${TABLE} does not let ${from} import ${to}`;
  // A folder imports only those listed above it, so there can be no cycle.
  return rows.indexOf(to) > rows.indexOf(from) && `${to} is listed below ${from} in ${TABLE}`;
}

function problemsIn(file) {
  if (!rows.includes(dirname(file))) return [`${file}: give its folder a row in ${TABLE}.`];
  return importsIn(file).flatMap((specifier) => {
    const objection = objectionTo(file, specifier);
    return objection ? `${file} imports ${specifier}: ${objection}.` : [];
  });
}

const problems = ["functions", "queues", "shared"]
  .flatMap((top) => readdirSync(join(root, top), { recursive: true }).map((file) => join(top, file)))
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap(problemsIn);
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
