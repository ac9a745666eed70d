import type { Truth } from "./scene.ts";

/** Whether the text has the word, and not just as a part of a longer name or number. */
function has(text: string, word: string): boolean {
  const literal = word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`(?<![a-z0-9])${literal}(?![a-z0-9])`, "i").test(text);
}

/** What is wrong with a trace's JSON. Without `truth`, the flow works. */
export function mistakesIn({ result, drop }, truth?: Truth & { mechanism: string }, innocent: string[] = []) {
  if (!truth) return result === "delivered" && drop === null ? [] : [`a working flow is called ${result}`];
  if (result !== "dropped" || !drop) return [`the result is ${result}`];
  const rule = drop.rule ?? "";
  return [
    ...(truth.nodes.includes(drop.node) ? [] : [`the node is not ${truth.nodes.map(String).join(" or ")}`]),
    ...(drop.mechanism === truth.mechanism ? [] : [`the mechanism is not ${truth.mechanism}`]),
    ...truth.quotes.filter((word) => !has(rule, word)).map((word) => `the rule lacks "${word}"`),
    ...innocent.filter((word) => has(rule, word)).map((word) => `the rule has a decoy's "${word}"`),
  ];
}
