import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { catalogue } from "../../functions/playbooks/catalogue.ts";
import { CNIS } from "../../functions/playbooks/cni/index.ts";
import { DISTRIBUTIONS } from "../../functions/playbooks/distributions/index.ts";
import { page, withTable } from "../../scripts/causes-table.mjs";

const playbooks = Object.values(catalogue).flat();
const causes = playbooks.flatMap(({ name, causes }) => causes.map((cause) => ({ playbook: name, ...cause })));
const read = (file) => readFileSync(file, "utf8");
const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => read(`${folder}/${file}`).replace(/^\s*(\/\/|\/?\*).*/gm, ""));
const tests = ["test/unit", "test/fixtures", "test/support"].flatMap(sourcesIn);

test.each(causes)("$playbook/$id has a section in the manual, and a test", ({ id, docs }) => {
  const [file, anchor] = docs.split("#");
  const section = read(file)
    .split(/^## /m)
    .find((text) => text.startsWith(`${anchor}\n`));
  expect(section ?? "", `${file} needs a section "## ${anchor}" that names the cause`).toContain(`\`${id}\``);
  expect(
    tests.some((source) => new RegExp(`[" ]${id}[" ]`).test(source)),
    `No test names "${id}"`,
  ).toBe(true);
});

test("every fault is in the catalogue, with a cause", () => {
  const defined = sourcesIn("functions/playbooks/faults").filter((source) =>
    source.includes("= defineFault("),
  );
  expect(playbooks.filter(({ causes }) => causes.length > 0)).toHaveLength(defined.length);
});

test("the manual's table of causes is the catalogue's; npm run docs writes it", () => {
  expect(read(page)).toBe(withTable(read(page), catalogue));
});

test("an adapter's permanent fixes name playbooks and CNIs that exist", () => {
  const known = playbooks.flatMap(({ name }) => [name, ...CNIS.map((cni) => `${name}/${cni.name}`)]);
  const named = [...CNIS, ...DISTRIBUTIONS].flatMap(({ fixes = {} }) => Object.keys(fixes));
  expect(named.filter((key) => !known.includes(key.split(":")[0]))).toEqual([]);
});

test("no fault looks at the name of a CNI or a distribution", () => {
  const names = [...CNIS, ...DISTRIBUTIONS].map(({ name }) => name).join("|");
  const branch = new RegExp(`[=!]== "(${names})"|case "(${names})"|(cni|distribution)\\??\\.name [=!]==`);
  const lines = ["faults", "lib"]
    .flatMap((folder) => sourcesIn(`functions/playbooks/${folder}`))
    .join("\n")
    .split("\n");
  expect(lines.filter((line) => branch.test(line))).toEqual([]);
});
