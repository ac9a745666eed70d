import { expect, onTestFinished, test } from "vitest";
import { keyIn, noticeJob, outbox } from "../../functions/notices/records.ts";
import { startSlack } from "../stand-ins/slack.ts";
import { noticesBench, startReceiver } from "../support/notices-bench.ts";

// The release's own code made this. Never edit it.
const incident = {
  id: "i1",
  status: "awaiting-approval",
  outcome: null,
  mergedInto: null,
  signalCount: 0,
  undoable: false,
  createdAt: "2026-01-01T00:00:00.000Z",
  faultGone: false,
  summary: "The plan waits for approval.",
  approval: null,
  target: { cluster: "prod", kind: "node", name: "n1" },
  fault: {
    playbook: "mtu",
    cause: "too-large",
    confirmed: true,
    summary: "Large packets are lost",
    subject: null,
    affects: "the whole cluster",
    evidence: [],
  },
  plan: {
    hash: "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    risk: "approve",
    steps: ["1. Lower the MTU (data.mtu: unset → 1400)"],
    reach: "Disrupts workloads. 1 step of 1 cannot be undone. Works on n1.",
    cautions: ["Pods restart"],
  },
  instructions: [],
  permanentFix: "mtu: 1400",
  ruledOut: ["passed-a: It was looked at."],
};

async function deliver(route, keys) {
  const { store, skip, allSent } = await noticesBench(keys);
  await store.transact(async (tx) => {
    const notice = { id: "n1", at: incident.createdAt, incident, entries: [] };
    await tx.records.put(outbox, keyIn(route, "001767225600000-n1"), notice);
    await tx.wake(noticeJob(route));
  });
  await skip(0);
  await allSent();
}

test.each([
  ["webhook", { secret: `whsec_${Buffer.alloc(32).toString("base64")}` }],
  ["pagerduty", { routingKey: "r".repeat(32) }],
  ["mattermost", {}],
  ["teams", {}],
])("a notice that the release left waiting reaches a stand-in for %s", async (type, keys) => {
  const { url, requests } = await startReceiver();
  await deliver("main", { notices: { routes: [{ name: "main", type, url, ...keys }] } });
  expect(requests).toMatchObject([{ raw: expect.stringContaining(incident.plan.reach) }]);
  if (type === "webhook") expect(requests[0].json.data).toMatchObject(incident);
});

test("a notice that the release left waiting reaches a stand-in for Slack", async () => {
  const slack = await startSlack({ channels: ["C0123"] });
  onTestFinished(slack.stop);
  await deliver("slack:C0123", { chat: { slack: slack.httpConfig } });
  expect(JSON.stringify(slack.posts())).toContain(incident.plan.reach);
});
