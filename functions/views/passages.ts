export interface Passage {
  /** Otherwise it is commands or settings, whose lines must stay as they are. */
  prose: boolean;
  text: string;
}

/** Advice, such as a permanent fix, as sentences and the runs of lines between them. */
export function passagesOf(advice: string): Passage[] {
  const passages: Passage[] = [];
  for (const text of advice.split("\n")) {
    const prose = /^[A-Z][^\s=:]* .*[.:]$/.test(text);
    const last = passages.at(-1);
    if (last && !last.prose && !prose) last.text += `\n${text}`;
    else passages.push({ prose, text });
  }
  return passages.filter(({ text }) => text.trim() !== "");
}
