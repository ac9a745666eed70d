/** The word after `key` in a line that a tool printed. */
export function after(line: string | undefined, key: string): string | undefined {
  const words = line?.split(" ") ?? [];
  return words.includes(key) ? words[words.indexOf(key) + 1] : undefined;
}
