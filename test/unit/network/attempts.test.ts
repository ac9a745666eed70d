// How long the traffic probe goes on trying. Each script that it runs waits for the seconds in its loop.
import { expect, test } from "vitest";
import { printed } from "../../../functions/demo/simulation/commands.ts";
import { traffic } from "../../../shared/domain/facts/traffic.ts";
import { need } from "../../../shared/domain/inquiry.ts";
import { benchOf } from "./bench.ts";

const [POD, DNS] = ["10.128.2.10", "10.96.0.10"];
const checks = [
  ...["icmp", "tcp", "udp"].map((kind) => ({ kind, address: POD, bytes: 56 })),
  { kind: "dns-udp", address: DNS, port: 53, name: "kubernetes.default" },
];

test.each([
  ["all pass", () => "ok", ["1"], "ok ok ok ok"],
  [
    "a pod answers nothing",
    (kind) => (kind === "dns-udp" ? "ok" : "silent"),
    ["1"],
    "silent silent silent ok",
  ],
  ["DNS fails beside that pod", () => "silent", ["1", "1"], "silent silent silent silent"],
  ["only DNS fails", (kind) => (kind === "dns-udp" ? "silent" : "ok"), ["1", "1 2"], "ok ok ok silent"],
  [
    "a busy pod answers only pings at first",
    (kind, run) => (kind === "icmp" || run > 1 ? "ok" : "silent"),
    ["1", "1 2"],
    "ok retried retried retried",
  ],
])("when %s", async (_, outcomeOf, waits, outcomes) => {
  const { cluster, ask } = benchOf();
  const waited = [];
  cluster.commands.push(({ argv: [, , text, , ...words] }) => {
    const run = waited.push(/for seconds in ([\d ]+);/.exec(text)[1]);
    const kinds = words.filter((_, index) => index % 3 === 0);
    return printed(kinds.map((kind, index) => `${index} ${outcomeOf(kind, run)}`).join("\n"));
  });
  const found = await ask(need(traffic({ node: "n1", side: "pod", checks })));
  expect([waited, found.join(" ")]).toEqual([waits, outcomes]);
});
