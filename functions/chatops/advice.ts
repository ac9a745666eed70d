import { z } from "zod";
import { Passage } from "../views/advice.ts";

const Passages = z.array(Passage);
export const ChatAdvice = z.object({ instructions: Passages, permanentFix: Passages });

const MOST_PASSAGES = 8;
/** What a Teams card has room for beside the rest of an incident. */
const MOST_CHARACTERS = 2400;

/** As much as every chat can show. A sentence is left out together with the commands that it leads to. */
export function shortened(passages: Passage[], incidentId: string): Passage[] {
  const fits = (length: number) =>
    length <= MOST_PASSAGES &&
    passages.slice(0, length).reduce((sum, { text }) => sum + text.length, 0) <= MOST_CHARACTERS;
  if (fits(passages.length)) return passages;
  const cuts = [...passages.keys()].filter((index) => index > 0 && fits(index));
  const cut = cuts.findLast((index) => passages[index]?.kind !== "code") ?? cuts.at(-1) ?? 0;
  const text = `… and ${passages.length - cut} more: kubemend incidents show ${incidentId}`;
  return [...passages.slice(0, cut), { kind: "sentence", text }];
}
