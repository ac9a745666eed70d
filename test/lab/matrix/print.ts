import { ALERT, type Result } from "./trial.ts";

const injectedIn = ({ injected }: Result) => injected.join(" + ") || "healthy";

export function caseLine(result: Result): string {
  const { id, right, diagnosed, repair, wrongRepairs, trouble, seconds } = result;
  const notes = [repair, ...wrongRepairs.map((cause) => `WRONG REPAIR ${cause}`), `${seconds} s`].filter(
    Boolean,
  );
  return `${right ? "ok  " : "MISS"} ${id}: ${diagnosed} (${notes.join(", ")})${trouble ? `\n     ${trouble.slice(0, 1500)}` : ""}`;
}

export function score(results: Result[]) {
  const right = results.filter((result) => result.right).length;
  return {
    right,
    share: right / results.length,
    wrongRepairs: results.flatMap((result) => result.wrongRepairs).length,
  };
}

/** A row for each thing injected, and a column for each diagnosis, headed by the number of its row. */
export function matrix(results: Result[]): string {
  const singles = results.filter(({ injected }) => injected.length < 2).map(injectedIn);
  const columns = [...new Set([...singles, ...results.map(({ diagnosed }) => diagnosed)])].sort();
  const pairs = [...new Set(results.filter(({ injected }) => injected.length > 1).map(injectedIn))].sort();
  const rows = [...columns, ...pairs];
  const width = Math.max(...rows.map((row) => row.length), "injected".length);
  const cell = (text: string | number) => String(text).padStart(3);
  const line = (row: string, index: number) => {
    const counts = columns.map(
      (column) => results.filter((one) => injectedIn(one) === row && one.diagnosed === column).length,
    );
    return `${cell(index < columns.length ? index + 1 : "")} ${row.padEnd(width)}${counts.map((count) => cell(count || ".")).join("")}`;
  };

  const { right, share, wrongRepairs } = score(results);
  const repaired = results.filter(({ repair }) => repair);
  const causes = (some: Result[]) =>
    new Set(some.filter((one) => one.right && one.injected.length > 0).map(({ diagnosed }) => diagnosed))
      .size;
  return [
    `${" ".repeat(width + 5)} diagnosed first, by row number`,
    `    ${"injected".padEnd(width)}${columns.map((_, index) => cell(index + 1)).join("")}`,
    ...rows.map(line),
    "",
    `${results.length} cases under the alert ${ALERT}: ${singles.filter((row) => row === "healthy").length} healthy, ${results.length - singles.length} with two faults.`,
    `Right first: ${right} (${(share * 100).toFixed(1)}%), of ${causes(results)} different causes. Wrong repairs: ${wrongRepairs}.`,
    ...(repaired.length > 0
      ? [`Repaired with proof: ${repaired.length} cases, of ${causes(repaired)} different causes.`]
      : []),
  ].join("\n");
}
