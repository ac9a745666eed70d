import { createHash } from "node:crypto";
import { basename } from "node:path";
import type { Area, Case } from "./case.ts";

export interface Chosen {
  name: string;
  area: Area<never>;
  cases: Case<never>[];
}

/** A sample comes from this many areas, since each costs a cluster. */
const SAMPLED_AREAS = 2;

const files = import.meta.glob<Area<never>>("./*.cases.ts", { eager: true, import: "default" });

/** `only` is matched against "area/case". The same seed draws the same sample. */
export function chooseCases({
  only,
  sample,
  seed,
}: {
  only: RegExp;
  sample?: number;
  seed: string;
}): Chosen[] {
  const lot = (name: string) => createHash("sha256").update(`${seed} ${name}`).digest("hex");
  const matching = Object.entries(files).flatMap(([file, area]) => {
    const name = basename(file, ".cases.ts");
    return area.cases
      .map((one) => ({ name, area, one, id: `${name}/${one.name}` }))
      .filter(({ id }) => only.test(id));
  });
  const drawn = matching.toSorted((a, b) => lot(a.id).localeCompare(lot(b.id)));
  const areas = [...new Set(drawn.map(({ name }) => name))].slice(0, sample ? SAMPLED_AREAS : undefined);
  const kept = drawn.filter(({ name }) => areas.includes(name)).slice(0, sample);
  return areas
    .map((name) => matching.filter((entry) => entry.name === name && kept.includes(entry)))
    .filter((entries) => entries.length > 0)
    .map((entries) => ({
      name: entries[0].name,
      area: entries[0].area,
      cases: entries.map(({ one }) => one),
    }))
    .toSorted((a, b) => b.cases.length - a.cases.length);
}
