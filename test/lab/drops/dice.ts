import { createHash } from "node:crypto";

export type Dice = ReturnType<typeof dice>;

/** The same seed gives the same throws. */
export function dice(seed: string) {
  let thrown = 0;
  const next = () => createHash("sha256").update(`${seed} ${thrown++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(next() * (most - least + 1));
  const pick = <T>(items: readonly T[]) => items[between(0, items.length - 1)];
  const syllable = () => pick([..."bdfgklmnprstvz"]) + pick([..."aeiou"]);
  return {
    between,
    pick,
    chance: (share: number) => next() < share,
    shuffle: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, lot: next() }))
        .sort((a, b) => a.lot - b.lot)
        .map(({ item }) => item),
    name: () => syllable() + syllable() + syllable() + syllable(),
    mac: () => `02${Array.from({ length: 5 }, () => `:${between(16, 255).toString(16)}`).join("")}`,
  };
}
