import { existsSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { listPlaybooks } from "../../../functions/api/queries.ts";
import { summarize } from "../../../functions/chatops/incident-summary.ts";
import { toMattermost } from "../../../functions/chatops/mattermost.ts";
import { detailsMessage, incidentMessage } from "../../../functions/chatops/message.ts";
import { toSlack } from "../../../functions/chatops/slack/blocks.ts";
import { toTeams } from "../../../functions/chatops/teams.ts";
import { narrate } from "../../../functions/demo/narrate.ts";
import { printIncident, printJournal } from "../../../functions/terminal/views/incident.ts";
import { incidentView } from "../../../functions/views/incident.ts";
import { advise, code } from "../../../shared/domain/advice.ts";
import { hostTarget } from "../../../shared/domain/target.ts";
import { visibleText } from "../../stand-ins/slack-limits.ts";
import { COMMAND, explainedIncident, OWN_CAUTIONS, RULED_OUT } from "../../support/explained-incident.ts";
import { startServer } from "../../support/front-door.ts";

const DOCS = "docs/safety.md#a-cause";
const incident = explainedIncident("i1", DOCS);
const summary = summarize(incident, []);

function printed(print) {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  print();
  const text = write.mock.calls.map(([chunk]) => chunk).join("");
  write.mockRestore();
  return text;
}

let server;
const page = async (path) => (await server.call("GET", path)).text;
beforeAll(async () => {
  server = await startServer({ roles: ["api"] });
  await server.runtime.store.transact((tx) => tx.saveIncident(incident));
});
afterAll(() => server.stop());

const SURFACES = {
  terminal: () => printed(() => printIncident(incident)),
  demo: () => printed(() => narrate("1", { story: "" }, { incident, signals: [], writes: [], problems: [] })),
  console: () => page("/incidents/i1"),
  "post-mortem": () => page("/incidents/i1/post-mortem.md"),
  Slack: () => [incidentMessage(summary), detailsMessage(summary)].map(toSlack).map(visibleText).join("\n"),
  Mattermost: () => toMattermost(incidentMessage(summary)).text,
  Teams: () => JSON.stringify(toTeams(incidentMessage(summary))),
  "PagerDuty and webhooks": () => JSON.stringify(summary),
};

test.each(Object.keys(SURFACES))("%s: every caution is whole, and the help is named", async (name) => {
  const text = await SURFACES[name]();
  for (const caution of [
    "It takes a node or its workloads out of service.",
    "It cannot be undone.",
    "It is a workaround: the cause remains.",
    ...OWN_CAUTIONS,
  ])
    expect(text).toContain(caution);
  expect(text).toMatch(/docs\/safety\.md ?#a-cause/);
});

test.each([
  ["terminal", /^Ruled out\n.*/m],
  ["console", /id="ruled-out".*?<\/details>/],
  ["post-mortem", /## Ruled out[^#]*/],
  ["Slack", /\*Ruled out\*[^*]*/],
  ["PagerDuty and webhooks", /"ruledOut":.*?]/],
])("%s: only what passed everywhere is ruled out", async (name, section) => {
  const [list] = section.exec(await SURFACES[name]());
  expect(list.match(/(passed|partly)-\w+/g)).toEqual(RULED_OUT);
});

test("the demo counts the same list", () => {
  expect(SURFACES.demo()).toContain("passed-a, passed-b, passed-c, passed-d and 10 more");
});

test("Slack's question before an approval leads with the cautions", () => {
  expect(incidentMessage(summary).buttons[0].question).toMatch(/^Run this plan in prod\? It takes a node/);
});

describe("an undo", () => {
  const object = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", name: "app" };
  const step = { action: "a", input: {}, undoable: true };
  const set = { ...step, summary: "Set mode to ro", object, change: { path: "mode", from: "rw", to: "ro" } };
  const steps = [
    set,
    { ...step, summary: "Migrate the schema", undoable: false, undo: "impossible" },
    { ...step, summary: "Uncordon n1", undoable: false, returnsNode: true },
  ];
  const repaired = {
    ...incident,
    ...{ id: "repaired", status: "repaired", undoable: true, causeKey: null },
    plan: { ...incident.plan, ends: "repaired", steps, cautions: ["The shop reloads"] },
    proof: { result: "passed", summary: "The shop answers" },
  };
  const undone = { ...repaired, id: "undone", status: "undone", undoable: false };
  beforeAll(() =>
    server.runtime.store.transact(async (tx) => {
      for (const one of [repaired, undone]) await tx.saveIncident(one);
      const entry = { actor: "kubemend", type: "undo-done", summary: set.summary, data: { step: set } };
      await tx.appendJournal("undone", [entry]);
    }),
  );

  test("is confirmed beside its cautions and what will stay", async () => {
    const [form] = /id="undoing".*?<\/details>/.exec(await page("/incidents/repaired"));
    expect(form).toContain("Put mode back to rw on ConfigMap app");
    for (const text of [form, incidentMessage(summarize(repaired, [])).buttons[0].question]) {
      expect(text).toMatch(/Cannot be undone: Migrate the schema.*The shop reloads/);
      expect(text).not.toContain("Uncordon");
    }
  });

  test("dates the proof, and its rows say what was put back", async () => {
    const journal = await server.runtime.store.journal("undone");
    const terminal = printed(() => [printIncident(undone), printJournal(journal)]);
    for (const text of [
      terminal,
      await page("/incidents/undone"),
      await page("/incidents/undone/post-mortem.md"),
    ]) {
      expect(text).toMatch(/Proof from before the undo[\s\S]*Put mode back to rw on ConfigMap app/);
      expect(text).not.toContain("it works");
    }
  });

  test.each([
    ["repaired", "repaired", "Proof: it works"],
    ["escalated", "escalated", "Proof: it works"],
    ["deferred", "repaired", "Proof from before the undo: it worked then"],
    ["escalated", "mitigated", "Earlier proof: it worked then"],
  ])("%s, of a plan that ends %s: %s", (status, ends, title) => {
    expect(incidentView({ ...repaired, status, plan: { ...repaired.plan, ends } }).proof.title).toBe(title);
  });
});

test("a fault on a bare host affects that host", () => {
  expect(incidentView({ ...incident, target: hostTarget("prod", "db1") }).cause.affects).toBe("host db1");
});

describe("advice", () => {
  const fixOf = (finding, plan = null) =>
    incidentView({ ...incident, findings: [finding], plan }).cause.permanentFix;
  const [lead] = incident.findings;

  test("is shown by its types, however its lines look", async () => {
    expect(await SURFACES.console()).toContain(
      `<p>set it at the source</p><pre id="permanent-fix-1">${COMMAND}<`,
    );
    expect(await SURFACES["post-mortem"]()).toContain(
      `set it at the source\n\n\`\`\`text\n${COMMAND}\n\`\`\``,
    );
  });

  test("in chat has only its commands as code", () => {
    expect(detailsMessage(summary).parts.slice(-2)).toEqual([
      { heading: "Permanent fix", lines: ["set it at the source"], code: false },
      { lines: [COMMAND], code: true },
    ]);
  });

  test("in chat is never cut between a sentence and its command", () => {
    const pairs = [1, 2, 3, 4, 5].flatMap((n) => [`For ${n}, run:`, code(`fix ${n}`)]);
    const findings = [{ ...lead, ...advise({ instructions: ["Look first.", ...pairs] }) }];
    expect(summarize({ ...incident, findings }, []).instructions.slice(-3)).toEqual([
      "For 3, run:",
      "fix 3",
      "… and 4 more: kubemend incidents show i1",
    ]);
  });

  test("with no types keeps its lines", () => {
    expect(fixOf({ ...lead, advice: undefined })).toEqual([{ kind: "text", text: lead.permanentFix }]);
  });

  test("is the plan's where that differs", () => {
    const plan = { ...incident.plan, permanentFix: "Another way" };
    expect(fixOf(lead, plan)).toEqual([{ kind: "text", text: "Another way" }]);
  });
});

test("a peer's fault is shown, and not as the cause", () => {
  const [fault, passed] = incident.findings;
  const view = incidentView({ ...incident, outcome: "healthy", plan: null, findings: [passed, fault] });
  expect(view).toMatchObject({ cause: undefined, otherCauses: [{ id: "too-large" }] });
});

describe("help", () => {
  test("in the terminal is a file that exists", () => {
    expect(existsSync(/help +(.*) #a-cause/.exec(SURFACES.terminal())[1])).toBe(true);
  });

  test("in the terminal is the server's page, when the incident came from a server", () => {
    expect(printed(() => printIncident(incident, { url: `${server.url}/` }))).toContain(
      `${server.url}/${DOCS}`,
    );
  });

  test("in chat links to the console, which serves the manual and nothing else", async () => {
    const { href } = incidentMessage(summary, server.url).links[1];
    expect(href).toBe(`${server.url}/${DOCS}`);
    expect(await page(`/${DOCS}`)).toMatch(/<h2 id="[\w-]+">/);
    for (const path of ["/docs/none.md", "/docs/..%2fREADME.md", "/docs/images"])
      expect((await server.call("GET", path)).status, path).toBe(404);
  });

  test("is left out unless it names a page of the manual", () => {
    expect(incidentView(explainedIncident("i2", "/elsewhere.test/docs/a.md")).cause.docs).toBeUndefined();
  });
});

test("the list of playbooks gives each one's causes, and none for a user's playbook", () => {
  const cause = { id: "too-large", title: "Too large", risk: "safe", alerts: ["PacketsLost"], docs: DOCS };
  const playbooks = [{ name: "mtu", causes: [{ ...cause, diagnose() {} }] }, { name: "mine" }];
  const { items } = listPlaybooks(server.runtime.config, playbooks);
  expect(items.map(({ causes }) => causes)).toEqual([[cause], []]);
});
