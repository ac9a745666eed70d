// Writes the table of causes in docs/causes/README.md from the catalogue. Run it with `npm run docs`.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";

export const page = fileURLToPath(new URL("../docs/causes/README.md", import.meta.url));

const REPAIR = {
  harmless: "It repairs this, and the repair is harmless.",
  safe: "It can repair this unasked in `auto` mode.",
  approve: "It repairs this with your approval.",
  escalate: "It tells you what to do.",
};

export function withTable(text, catalogue) {
  const rows = Object.values(catalogue)
    .flat()
    .flatMap(({ causes }) => causes)
    .map(
      ({ id, title, risk, docs }) =>
        `| [\`${id}\`](${docs.replace("docs/causes/", "")}) | ${title}. | ${REPAIR[risk]} |`,
    );
  const table = ["| Cause | What is wrong | What kubemend does |", "| --- | --- | --- |", ...rows].join("\n");
  return text.replace(/(?<=<!-- causes -->).*(?=<!-- \/causes -->)/s, () => `\n\n${table}\n\n`);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { catalogue } = await createJiti(import.meta.url).import("../functions/playbooks/catalogue.ts");
  writeFileSync(page, withTable(readFileSync(page, "utf8"), catalogue));
}
