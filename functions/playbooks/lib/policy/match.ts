/** Yes, no, or the reason why it cannot be told. */
export type Match = boolean | { doubt: string };

export const isDoubt = (match: Match) => typeof match !== "boolean";

export const not = (match: Match): Match => (isDoubt(match) ? match : !match);

export const allOf = (matches: Match[]): Match => !matches.includes(false) && (matches.find(isDoubt) ?? true);

export const anyOf = (matches: Match[]): Match => not(allOf(matches.map(not)));
