import { advise, code } from "../../shared/domain/advice.ts";
import { sampleIncident } from "./store-samples.ts";

const finding = (playbook, verdict, more = {}) => ({
  playbook,
  verdict,
  summary: "It was looked at",
  ...more,
});

export const RULED_OUT = Array.from({ length: 14 }, (_, index) => `passed-${"abcdefghijklmn"[index]}`);
export const OWN_CAUTIONS = ["one", "two", "three", "four", "five", "six"].map(
  (word) => `Caution ${word} is long, ${"since it has much to say, ".repeat(7)}and ends here.`,
);
export const COMMAND = "Kubectl-like tool --with a.long.line and a full stop.\n  --and-a second-line";

/** A workaround that awaits approval, beside playbooks that came to every kind of result. */
export function explainedIncident(id, docs) {
  const advice = advise({ permanentFix: ["set it at the source", code(COMMAND)] });
  const change = { path: "data.mtu", from: null, to: "1400" };
  return sampleIncident(id, {
    status: "awaiting-approval",
    summary: "The plan waits for approval.",
    findings: [
      finding("mtu", "fault", { cause: "too-large", summary: "Large packets are lost", docs, ...advice }),
      ...RULED_OUT.map((name) => finding(name, "healthy")),
      finding("partly-skipped", "healthy", { about: ["n1"] }),
      finding("partly-skipped", "not-applicable", { about: ["n2"], skipped: true }),
      finding("partly-unsure", "healthy", { about: ["n1"] }),
      finding("partly-unsure", "unsure", { about: ["n2"], remedy: "Grant it." }),
      finding("partly-proved", "healthy", { provisional: true }),
      finding("partly-meant", "expected"),
      finding("partly-relevant", "not-applicable"),
    ],
    plan: {
      ...{ hash: "a".repeat(64), risk: "approve", ends: "mitigated" },
      steps: [
        {
          action: "a",
          input: {},
          summary: "Lower the MTU",
          node: "n1",
          disruptive: true,
          undoable: false,
          change,
        },
      ],
      cautions: OWN_CAUTIONS,
      permanentFix: advice.permanentFix,
    },
  });
}
