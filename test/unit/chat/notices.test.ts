import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished, test } from "vitest";
import { checkConnections } from "../../../functions/notices/check.ts";
import { parseConfig } from "../../../shared/config/load.ts";
import { Config } from "../../../shared/config/schema.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { DAY, MINUTE } from "../../../shared/domain/time.ts";
import { startSlack } from "../../stand-ins/slack.ts";
import { exampleIn } from "../../support/doc-examples.ts";
import { noticesBench, OPERATOR, startReceiver } from "../../support/notices-bench.ts";

const keyFrom = (filler) => `whsec_${Buffer.alloc(32, filler).toString("base64")}`;
const CREDENTIALS = { pagerduty: { routingKey: "r".repeat(32) }, webhook: { secret: keyFrom("new") } };

async function setUp(type, { answers = [], route = {}, mode = "approve" } = {}) {
  const receiver = await startReceiver(...answers);
  const routes = [{ name: "main", type, url: receiver.url, ...CREDENTIALS[type], ...route }];
  return { ...(await noticesBench({ notices: { routes }, policy: { mode } })), receiver };
}

function refuse(cluster, verb, kind) {
  cluster.kube.before.push((request) => {
    if (request.verb === verb) throw new Failure(kind, `Cannot ${verb}`, "Grant it.");
  });
}

describe("a stand-in PagerDuty", () => {
  const eventsAt = (receiver) =>
    receiver.accepted().map((e) => `${e.event_action} ${e.dedup_key.split("/")[2]}`);

  test("is paged for an approval left waiting, until someone decides", async () => {
    const { receiver, engineApi, breakVxlan, incidentIn, skip, allSent } = await setUp("pagerduty");
    const { id, plan } = await breakVxlan();
    await skip(5 * MINUTE);
    expect(receiver.requests).toEqual([]);
    await skip(5 * MINUTE);
    await expect.poll(receiver.accepted).toMatchObject([
      {
        routing_key: CREDENTIALS.pagerduty.routingKey,
        payload: { severity: "error", group: "prod", class: "vxlan-disabled", source: expect.any(String) },
        links: [
          { href: `https://kubemend.test/incidents/${id}` },
          { href: "https://kubemend.test/docs/causes/calico.md#calico-vxlan" },
        ],
      },
    ]);

    await engineApi.approve(id, plan.hash, OPERATOR);
    await incidentIn("repaired");
    await allSent();
    expect(eventsAt(receiver)).toEqual(["trigger awaiting-approval", "resolve awaiting-approval"]);
  });

  test("hears nothing of an approval that came in time", async () => {
    const { receiver, engineApi, breakVxlan, incidentIn, skip, unsent } = await setUp("pagerduty");
    const { id, plan } = await breakVxlan();
    await engineApi.approve(id, plan.hash, OPERATOR);
    await incidentIn("repaired");
    await skip(11 * MINUTE);
    await expect.poll(unsent).toBe(0);
    expect(receiver.requests).toEqual([]);
  });

  test("is paged at once for an escalation, through a 500, and resolved when the fault has gone", async () => {
    const answers = [{ status: 500 }];
    const { receiver, prod, engineApi, breakVxlan, allSent } = await setUp("pagerduty", {
      mode: "auto",
      answers,
    });
    refuse(prod, "patch", "denied");
    await breakVxlan("escalated");
    await allSent();
    expect(receiver.requests.map(({ status }) => status)).toEqual([500, 202]);
    expect(receiver.requests[0].json).toEqual(receiver.requests[1].json);

    prod.setVxlanEnabled(true);
    await engineApi.request({ target: { cluster: "prod", kind: "cluster" } }, OPERATOR);
    await expect.poll(() => eventsAt(receiver)).toEqual(["trigger escalated", "resolve escalated"]);
  });

  test("has an escalation acknowledged when it is taken, and resolved when it is closed", async () => {
    const { receiver, prod, engineApi, breakVxlan, allSent } = await setUp("pagerduty", { mode: "auto" });
    refuse(prod, "patch", "denied");
    const { id } = await breakVxlan("escalated");
    await engineApi.take(id, OPERATOR);
    await engineApi.note(id, "RBAC again", OPERATOR);
    await engineApi.close(id, undefined, OPERATOR);
    await allSent();
    expect(eventsAt(receiver)).toEqual(["trigger escalated", "acknowledge escalated", "resolve escalated"]);
  });

  test("has one page for a fault that is raised again, whose taker and notes go with it", async () => {
    const bench = await setUp("pagerduty", { mode: "auto" });
    const { receiver, prod, store, engineApi, alertAbout, breakVxlan, skip, allSent } = bench;
    refuse(prod, "patch", "denied");
    const { id: first } = await breakVxlan("escalated");
    await engineApi.take(first, OPERATOR);
    await engineApi.note(first, "RBAC again", OPERATOR);
    await skip(DAY + MINUTE);
    await engineApi.accept([alertAbout("n2")]);
    const waiting = () => store.findIncidents({ waiting: true });
    await expect
      .poll(waiting)
      .toMatchObject([{ continues: first, taken: { by: OPERATOR.name }, notes: [{ text: "RBAC again" }] }]);

    const [{ id: second }] = await waiting();
    await expect(engineApi.close(first, undefined, OPERATOR)).rejects.toThrow(second);
    await engineApi.take(second, OPERATOR);
    await engineApi.close(second, undefined, OPERATOR);
    await allSent();
    expect(receiver.accepted().map((one) => [one.event_action, one.dedup_key.split("/")[1]])).toEqual([
      ["trigger", first],
      ["acknowledge", first],
      ["trigger", second],
      ["resolve", first],
      ["acknowledge", second],
      ["resolve", second],
    ]);
  });

  test("is resolved when the incident that its fault was handed to repairs it", async () => {
    const bench = await setUp("pagerduty", { mode: "auto" });
    const { receiver, prod, engineApi, alertAbout, breakVxlan, incidentIn, skip, allSent } = bench;
    refuse(prod, "patch", "denied");
    const { id } = await breakVxlan("escalated");
    prod.kube.before.length = 0;
    await skip(DAY + MINUTE);
    await engineApi.accept([alertAbout("n2")]);
    expect(await incidentIn("repaired")).toMatchObject({ continues: id });
    await allSent();
    expect(receiver.accepted().map((one) => [one.event_action, one.dedup_key.split("/")[1]])).toEqual([
      ["trigger", id],
      ["resolve", id],
    ]);
  });

  test("is resolved when a later diagnosis turns a doubt into a fault", async () => {
    const { receiver, prod, engineApi, alertAbout, incidentIn, allSent } = await setUp("pagerduty");
    for (const verb of ["get", "list"]) refuse(prod, verb, "denied");
    await engineApi.accept([alertAbout("n1")]);
    await incidentIn("escalated");
    prod.kube.before.length = 0;
    prod.setVxlanEnabled(false);
    await engineApi.request({ target: { cluster: "prod", kind: "node", name: "n1" } }, OPERATOR);
    await incidentIn("awaiting-approval");
    await allSent();
    expect(eventsAt(receiver)).toEqual(["trigger escalated", "resolve escalated"]);
  });

  test("is resolved when a cluster answers again, and paged again if it then falls silent", async () => {
    const { receiver, prod, engineApi, alertAbout } = await setUp("pagerduty");
    const events = [];
    for (const [node, answers] of [
      ["n1", false],
      ["n2", true],
      ["n3", false],
    ]) {
      prod.kube.before.length = 0;
      if (!answers) for (const verb of ["get", "list"]) refuse(prod, verb, "denied");
      await engineApi.accept([alertAbout(node)]);
      events.push(answers ? "resolve escalated" : "trigger escalated");
      await expect.poll(() => eventsAt(receiver), { timeout: 20_000 }).toEqual(events);
    }
  });

  test("is paged again for a doubt that returns after someone has closed it", async () => {
    const { receiver, prod, engineApi, alertAbout, incidentIn } = await setUp("pagerduty");
    for (const verb of ["get", "list"]) refuse(prod, verb, "denied");
    await engineApi.accept([alertAbout("n1")]);
    await engineApi.close((await incidentIn("escalated")).id, "granted", OPERATOR);
    await engineApi.accept([alertAbout("n2")]);
    await expect
      .poll(() => eventsAt(receiver))
      .toEqual(["trigger escalated", "resolve escalated", "trigger escalated"]);
  });

  test("is not paged for another cluster", async () => {
    const route = { clusters: ["staging"], after: "0s" };
    const { receiver, staging, breakVxlan, allSent } = await setUp("pagerduty", { route });
    await breakVxlan();
    await breakVxlan("awaiting-approval", staging);
    await allSent();
    expect(receiver.accepted().map(({ payload }) => payload.group)).toEqual(["staging"]);
  });
});

describe("a webhook", () => {
  const typesAt = (receiver) => receiver.accepted().map(({ type }) => type);
  const EVERY_STEP = ["incident.repairing", "incident.verifying", "incident.repaired"];

  test("gets each status in order, signed so that the reference library accepts either key", async () => {
    const route = { previousSecret: keyFrom("old") };
    const { receiver, breakVxlan, allSent } = await setUp("webhook", { mode: "auto", route });
    const { id } = await breakVxlan("repaired");
    await allSent();
    expect(typesAt(receiver)).toEqual(EVERY_STEP);
    for (const { raw, headers } of receiver.requests) {
      for (const key of [keyFrom("new"), keyFrom("old")]) {
        expect(new Webhook(key).verify(raw, headers)).toMatchObject({ data: { id } });
      }
      expect(() => new Webhook(keyFrom("other")).verify(raw, headers)).toThrow();
    }
  });

  test.each([
    ["seconds", () => "600"],
    ["a date", () => new Date(Date.now() + 10 * MINUTE).toUTCString()],
  ])("is left alone for a Retry-After in %s, and then gets the same id again", async (_, retryAfter) => {
    const answers = [{ status: 503, headers: { "retry-after": retryAfter() } }];
    const { receiver, runtime, breakVxlan, skip, allSent } = await setUp("webhook", {
      mode: "auto",
      answers,
    });
    await breakVxlan("repaired");
    await expect.poll(() => runtime.metrics.metrics()).toContain('result="held"} 1');
    await skip(5 * MINUTE);
    expect(receiver.requests).toHaveLength(1);

    await skip(5 * MINUTE);
    await allSent();
    expect(typesAt(receiver)).toEqual(EVERY_STEP);
    expect(receiver.requests[1].headers["webhook-id"]).toBe(receiver.requests[0].headers["webhook-id"]);
  });

  test("that refuses one notice still gets the rest, and the journal says so", async () => {
    const answers = [{ status: 400, body: "no such field" }];
    const { receiver, store, breakVxlan, allSent } = await setUp("webhook", { mode: "auto", answers });
    const { id } = await breakVxlan("repaired");
    await allSent();
    expect(typesAt(receiver)).toEqual(EVERY_STEP.slice(1));
    expect((await store.journal(id)).filter(({ type }) => type === "notice-refused")).toMatchObject([
      { summary: expect.stringContaining("400 no such field") },
    ]);
  });

  test.each([401, 302])("that answers %d loses nothing, and its URL stays out of the log", async (status) => {
    const { receiver, logged, breakVxlan, allSent, skip } = await setUp("webhook", {
      route: { statuses: ["awaiting-approval"] },
    });
    receiver.answers.push({ status, headers: { location: `${receiver.url}/elsewhere` }, body: receiver.url });
    await breakVxlan();
    await expect.poll(() => JSON.stringify(logged)).toContain(`answered ${status}`);
    await skip(MINUTE);
    await allSent();
    expect(typesAt(receiver)).toEqual(["incident.awaiting-approval"]);
    expect(JSON.stringify(logged)).not.toContain("a-secret-path");
  });
});

describe("incoming webhooks, on stand-ins", () => {
  test.each(["general", "invalid"])(
    "a notice waits while Mattermost knows no such webhook (%s)",
    async (kind) => {
      const id = `web.incoming_webhook.${kind}.app_error`;
      const body = JSON.stringify({
        id,
        message: "Failed to handle the payload for incoming webhook a-secret-path.",
      });
      const { receiver, logged, breakVxlan, allSent, skip } = await setUp("mattermost", {
        answers: [{ status: 400, body }],
      });
      await breakVxlan();
      await expect.poll(() => JSON.stringify(logged)).toContain(`400 ${id}`);
      await skip(5 * MINUTE);
      await allSent();
      expect(receiver.accepted()).toHaveLength(1);
      expect(JSON.stringify(logged)).not.toMatch(/a-secret-path|Failed to handle/);
    },
  );

  test("Mattermost is told how to approve, and then how it ended", async () => {
    const { receiver, engineApi, breakVxlan, incidentIn, allSent } = await setUp("mattermost");
    const { id, plan } = await breakVxlan();
    await engineApi.approve(id, plan.hash, OPERATOR);
    await incidentIn("repaired");
    await allSent();
    expect(receiver.accepted()).toEqual([
      { text: expect.stringContaining(`kubemend approve ${id} --plan ${plan.hash}`) },
      { text: expect.stringContaining("Repaired") },
    ]);
  });

  test("Teams gets a card for a fault found in observe mode, again after a 429 inside a 200", async () => {
    const answers = [{ status: 200, body: "Microsoft Teams endpoint returned HTTP error 429" }];
    const { receiver, runtime, breakVxlan, skip, allSent } = await setUp("teams", {
      mode: "observe",
      answers,
    });
    await breakVxlan("no-action");
    await expect.poll(() => runtime.metrics.metrics()).toContain('result="held"} 1');
    await skip(MINUTE);
    await allSent();
    expect(receiver.requests).toHaveLength(2);
    expect(receiver.requests[1].json).toMatchObject({ attachments: [{ content: { type: "AdaptiveCard" } }] });
    expect(receiver.requests[1].raw).toContain("Found, not repaired");
  });
});

describe("Kubernetes Events", () => {
  const eventsIn = (cluster) =>
    cluster.objects.all("events").filter(({ source }) => source?.component === "kubemend");

  test("name the incident on the object that was changed, and again when that is undone", async () => {
    const { prod, engineApi, breakVxlan, incidentIn, allSent } = await noticesBench({
      policy: { mode: "auto" },
    });
    const { id } = await breakVxlan("repaired");
    await engineApi.undo(id, {}, OPERATOR);
    await incidentIn("undone");
    await allSent();
    const { uid } = prod.objects.find("felixconfigurations", "default").metadata;
    const about = {
      involvedObject: { kind: "FelixConfiguration", uid },
      message: expect.stringContaining(id),
    };
    expect(eventsIn(prod)).toMatchObject([
      { ...about, reason: "RepairApplied" },
      { ...about, reason: "RepairUndone", message: expect.stringMatching(/^Undone: Set .* incident/) },
    ]);
  });

  test("that RBAC forbids are given up, and the repair stands", async () => {
    const { prod, store, breakVxlan, allSent } = await noticesBench({ policy: { mode: "auto" } });
    refuse(prod, "create", "denied");
    const { id } = await breakVxlan("repaired");
    await allSent();
    expect((await store.journal(id)).map(({ type }) => type)).toContain("notice-refused");
  });

  test("can be turned off", async () => {
    const { prod, breakVxlan, allSent } = await noticesBench({
      policy: { mode: "auto" },
      notices: { kubernetesEvents: false },
    });
    await breakVxlan("repaired");
    await allSent();
    expect(eventsIn(prod)).toEqual([]);
  });
});

test("the check of connections names a bad token, and posts nothing", async () => {
  const [slack, receiver] = [await startSlack(), await startReceiver()];
  onTestFinished(slack.stop);
  const config = Config.parse({
    chat: { slack: { ...slack.socketConfig, appToken: "xapp-wrong" } },
    notices: { routes: [{ name: "chat", type: "teams", url: receiver.url }] },
  });
  const checks = [];
  for await (const check of checkConnections(config)) checks.push(check);
  expect(checks).toMatchObject([
    { name: "Slack bot token", ok: true },
    { name: "Slack app token", ok: false, remedy: expect.stringContaining("appToken") },
    { name: "route chat", ok: true },
  ]);
  expect(slack.posts()).toEqual([]);
  expect(receiver.requests.map(({ raw }) => raw)).toEqual([""]);
});

const teams = { name: "a", type: "teams", url: "http://127.0.0.1:1/" };
const slack = { botToken: "b", channel: "C1", appToken: "a" };
test.each([
  [{ chat: { slack: { ...slack, operators: ["@alice"] } } }, "member ID"],
  [{ chat: { slack: { ...slack, appToken: undefined, operators: ["U1"] } } }, "signingSecret"],
  [{ chat: { slack: { ...slack, alsoTo: [{ channel: "C1" }] } } }, "twice"],
  [{ notices: { routes: [teams, teams] } }, "earlier route"],
  [{ notices: { routes: [{ ...teams, url: "file:///etc/hosts" }] } }, "http or https"],
  [{ notices: { routes: [{ ...teams, type: "webhook", secret: "short" }] } }, "whsec_"],
])("the config %j is refused", (config, reason) => {
  expect(Config.safeParse(config).error.message).toContain(reason);
});

test("the examples in the docs are valid configs", () => {
  const url = "http://127.0.0.1:1/";
  const env = {
    SLACK_BOT_TOKEN: "b",
    SLACK_APP_TOKEN: "a",
    PAGERDUTY_KEY: "k",
    WEBHOOK_SECRET: keyFrom("new"),
    MATTERMOST_URL: url,
    TEAMS_URL: url,
  };
  expect(
    parseConfig(exampleIn("notifications.md", "botToken"), "notifications.md", { env }).chat.slack.operators,
  ).toHaveLength(2);
  expect(
    parseConfig(exampleIn("notifications.md", "routingKey"), "notifications.md", { env }).notices.routes,
  ).toHaveLength(4);
});
