import { expect, test, vi } from "vitest";
import { exitCodeFor } from "../../../functions/terminal/exit.ts";
import { safeJson } from "../../../functions/terminal/output.ts";
import { printReport } from "../../../functions/terminal/views/report.ts";

const target = { cluster: "prod", kind: "cluster", name: "prod" };
const finding = (playbook, verdict, summary, more = {}) => ({ playbook, verdict, summary, ...more });
const sound = Array.from({ length: 20 }, (_, index) =>
  finding(`check-${index}`, "healthy", `Part ${index} works`),
);
const fault = finding("mtu", "fault", "Large packets are lost", {
  cause: "too-large",
  subject: { kind: "ConfigMap", namespace: "kube-system", name: "cni" },
  evidence: ["1450 bytes fail, 1400 pass"],
  paths: [{ from: "n1", to: "n2", path: "pod TCP", works: false }],
  permanentFix: "mtu: 1400",
});
const change = { path: "data.mtu", from: null, to: "1400" };
const plan = {
  hash: "a".repeat(64),
  ends: "repaired",
  cautions: [],
  permanentFix: "mtu: 1400",
  steps: [{ summary: "Lower the MTU", undoable: true, change }],
};

function printed(findings, { verbose = false, ...report } = {}) {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  printReport({ target, findings, plan: null, ...report }, verbose);
  const text = write.mock.calls.map(([chunk]) => chunk).join("");
  write.mockRestore();
  return text;
}

test("a fault reads from the verdict down to what was ruled out", () => {
  const text = printed([fault, ...sound], { plan });
  expect(text.match(/^\S.*/gm)).toEqual([
    "Found 1 fault on cluster prod.",
    "Cause",
    "Evidence",
    "Fix (plan aaaaaaaaaaaa)",
    "Permanent fix",
    "Ruled out",
  ]);
  expect(text).toMatch(/from n1 +FAILS/);
  expect(text).toMatch(/- data.mtu: \(unset\)\n +\+ data.mtu: 1400/);
  expect(text).not.toContain("Part 7 works");
  expect(printed([fault, ...sound], { plan, verbose: true })).toContain("Part 7 works");
});

test("one reason that stops many checks is given once, with its remedy", () => {
  const blind = ["a", "b", "c"].map((name) =>
    finding(name, "unsure", "Cannot list pods", { remedy: "Grant list on pods." }),
  );
  const text = printed([...blind, finding("a", "healthy", "n2 is fine", { about: ["n2"] })]);
  expect(text).toMatch(/^Unsure about cluster prod/);
  expect(text.match(/Cannot list pods|Grant list|Leaves open: .*/g)).toEqual([
    "Cannot list pods",
    "Grant list",
    "Leaves open: a, b and c",
  ]);
  expect(text).not.toContain("Ruled out");
});

test("a playbook that passed on several nodes is one line", () => {
  const findings = ["n1", "n2", "n3"].map((node) =>
    finding("disk", "healthy", `${node} has room`, { about: [node] }),
  );
  expect(printed(findings)).toContain("disk: n1 has room. Also passed on n2 and n3.");
});

test("no field can reach the terminal raw, as text or as JSON", () => {
  const nasty = `x\u001b[2J\u009b31m\u0007\u202e\r${"A".repeat(10_000)}`;
  const fields = {
    summary: nasty,
    cause: nasty,
    evidence: [nasty],
    warnings: [nasty],
    instructions: [nasty],
    remedy: nasty,
    about: [nasty],
    table: { columns: [nasty], rows: [[nasty]] },
    lastChange: { by: nasty, at: nasty },
  };
  expect(printed([{ ...fault, ...fields }])).not.toMatch(/A{4001}|[^\P{Cc}\n]|\u202e/u);
  expect(safeJson(nasty)).not.toMatch(/\p{Cc}|\u202e/u);
  expect(JSON.parse(safeJson(nasty))).toBe(nasty);
});

test.each([
  [[], 3],
  [[{ verdict: "expected" }, { verdict: "unsure", explainedBy: "cni-absent" }], 0],
  [[{ verdict: "healthy" }, { verdict: "unsure" }], 3],
  [[{ verdict: "unsure" }, { verdict: "fault" }], 1],
])("%j exits with %i", (findings, code) => {
  expect(exitCodeFor(findings)).toBe(code);
});

test("kinds of traffic that fare alike share a grid", () => {
  const tried = (path, works) => ({ from: "n1", to: "n2", path, works });
  const text = printed([
    { ...fault, paths: [tried("ICMP", true), tried("TCP", false), tried("UDP", false)] },
  ]);
  expect(text).toMatch(/ICMP\n.*\n +from n1 +ok\n\n +TCP; UDP\n.*\n +from n1 +FAILS\n/);
});

test("a check that skipped one node is not listed as ruled out", () => {
  const partly = [
    finding("runtime", "healthy", "It runs", { about: ["n1"] }),
    finding("runtime", "not-applicable", "n2 cannot be asked", { about: ["n2"], skipped: true }),
  ];
  expect(printed([...partly, sound[0]])).not.toContain("runtime");
  expect(printed(partly, { verbose: true })).toMatch(
    /Not checked in full\n +runtime +It runs. n2 cannot be asked./,
  );
});

test("a check that waits for the cause is named", () => {
  const waiting = finding("paths", "unsure", "Not checked", { explainedBy: "mtu" });
  expect(printed([fault, waiting], { verbose: true })).toContain("- paths: Not checked (looked at again");
});
