// Copies the built service, and only the packages that its bundle leaves out, into a folder that needs
// nothing but Node.js. Usage: node scripts/stage.mjs FOLDER
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";

/** Screenshots, Lambda's package, sources, compiler leftovers, and what only editors read. */
const BALLAST =
  /^docs\/images|^dist\/(lambda|types)\b|better-sqlite3\/(deps|src|build\/(deps|Release\/(obj|sqlite3\.a)))|\.(map|d\.ts)$/;

function fail(message) {
  console.error(message);
  process.exit(2);
}

const [target] = process.argv.slice(2);
if (!target) fail("Usage: node scripts/stage.mjs FOLDER");
if (existsSync(target) && readdirSync(target).length > 0) fail(`${target} is not empty.`);
if (!existsSync("dist/kubemend.js")) fail("Run `npm run build` first, in the repository's root.");

const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

function importedByBundle() {
  const files = readdirSync("dist", { recursive: true })
    .map((file) => join("dist", file))
    .filter((file) => file.endsWith(".js") && !BALLAST.test(file));
  const imports =
    /(?:^import (?:[^"\n]* from )?|^\} from |\bimport\(|\b__require\()"((?:@[\w.-]+\/)?[\w-][\w.-]*)/gm;
  const code = files.map((file) => readFileSync(file, "utf8")).join("\n");
  const names = new Set([...code.matchAll(imports)].map(([, name]) => name));
  return Object.keys(manifestOf(".").dependencies).filter((name) => names.has(name));
}

/** As Node.js resolves it. Undefined for an optional package that is not installed. */
function locate(name, from) {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  return from === "." ? undefined : locate(name, dirname(from));
}

const packages = new Set(importedByBundle().map((name) => locate(name, ".")));
for (const folder of packages) {
  const { dependencies, optionalDependencies, peerDependencies } = manifestOf(folder);
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
    const found = locate(name, folder);
    if (found) packages.add(found);
  }
}

for (const path of ["dist", "docs", "package.json", "LICENSE", ...packages]) {
  cpSync(path, join(target, path), {
    recursive: true,
    dereference: true,
    filter: (file) => !BALLAST.test(file),
  });
}
mkdirSync(join(target, "bin"));
symlinkSync("../dist/kubemend.js", join(target, "bin/kubemend"));

// The service runs as another user, whatever the umask of the checkout or of this shell.
for (const file of ["", ...readdirSync(target, { recursive: true })]) {
  const path = join(target, file);
  chmodSync(path, statSync(path).mode & 0o100 ? 0o755 : 0o644);
}
