// A real cluster and the built service. Slack is a stand-in, and so is Calico.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startSlack } from "../stand-ins/slack.ts";
import { visibleText } from "../stand-ins/slack-limits.ts";
import { serve } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { startTraffic } from "./harness/pods.ts";
import { until } from "./harness/process.ts";
import { installCalico } from "./stand-ins/calico/install.ts";

const OPERATOR = "U0123";
let lab, calico, traffic;

beforeAll(async () => {
  lab = await startLab({ nodes: 2 });
  calico = await installCalico(lab);
  traffic = await startTraffic(lab);
});
afterAll(() => lab?.stop());

async function repairThroughSlack(transport, deliver) {
  const slack = await startSlack();
  onTestFinished(slack.stop);
  const [server] = await Promise.all([
    serve(lab, { chat: { slack: { ...slack[transport], operators: [OPERATOR] } } }),
    calico.setVxlanEnabled(false),
  ]);
  onTestFinished(() => server.stop());
  const showing = (state) =>
    until(`Slack to show ${state}`, () => slack.posts().find(({ text }) => text.includes(state)));

  await server.alert(
    { alertname: "PodsCannotTalk", node: "n1" },
    { alertname: "PodsCannotTalk", node: "n2" },
  );
  const announcement = await showing("Approval needed");
  expect(visibleText(announcement)).toContain("vxlan-disabled");
  expect(await traffic.state()).toBe("broken");

  await deliver(slack, server, slack.press(announcement, "Approve", OPERATOR));
  const result = await showing("Repaired");
  expect(await traffic.state()).toBe("flowing");
  expect(slack.posts()).toMatchObject([{ ts: announcement.ts }]);
  expect(visibleText(result)).toContain("reach each other again");
  expect(slack.violations).toEqual([]);

  const incident = await server.waitFor("repaired");
  expect(incident.approval).toMatchObject({ by: OPERATOR, via: "slack C0123" });
  await expect.poll(() => lab.kubectl("describe", "felixconfiguration", "default")).toContain(incident.id);
  expect(await server.stop()).toBe(0);
}

test("a fault is announced, approved by a signed press, and repaired", () =>
  repairThroughSlack("httpConfig", async (slack, server, press) => {
    const [path, request] = slack.signed(press);
    expect((await fetch(server.url + path, request)).status).toBe(200);
  }));

test("the same works over Socket Mode, after a dropped connection", () =>
  repairThroughSlack("socketConfig", async (slack, _server, press) => {
    await expect.poll(() => slack.sockets().open).toBe(1);
    const { ever } = slack.sockets();
    slack.dropSockets();
    await expect.poll(slack.sockets).toEqual({ open: 1, ever: ever + 1 });
    await slack.overSocket(press);
  }));
