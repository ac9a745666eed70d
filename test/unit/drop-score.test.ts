import { expect, test } from "vitest";
import { mistakesIn } from "../lab/drops/score.ts";

const truth = { nodes: ["n2"], mechanism: "netfilter", quotes: ["FORWARD", "10.0.0.2", "drop"] };
const rule = "filter: -A FORWARD -s 10.0.0.2/32 -j DROP";
const dropped = (change = {}) => ({
  result: "dropped",
  drop: { node: "n2", mechanism: "netfilter", rule, ...change },
});

test.each([
  ["the right answer", dropped(), []],
  ["unsure", { ...dropped(), result: "unsure" }, ["the result is unsure"]],
  ["another node", dropped({ node: null }), ["the node is not n2"]],
  ["another mechanism", dropped({ mechanism: "fabric" }), ["the mechanism is not netfilter"]],
  ["a longer address", dropped({ rule: rule.replace(".2/", ".21/") }), ['the rule lacks "10.0.0.2"']],
  ["a decoy as well", dropped({ rule: `${rule} or block-me` }), [`the rule has a decoy's "block-me"`]],
])("the generator of drops scores %s", (_, said, mistakes) => {
  expect(mistakesIn(said, truth, ["block-me"])).toEqual(mistakes);
});

test("a working flow is right only if it is called delivered", () => {
  expect(mistakesIn({ result: "delivered", drop: null })).toEqual([]);
  expect(mistakesIn({ result: "unsure", drop: null })).toHaveLength(1);
  expect(mistakesIn(dropped())).toHaveLength(1);
});
