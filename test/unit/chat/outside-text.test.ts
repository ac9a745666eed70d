import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { summarize } from "../../../functions/chatops/incident-summary.ts";
import { toMattermost } from "../../../functions/chatops/mattermost.ts";
import { detailsMessage, incidentMessage } from "../../../functions/chatops/message.ts";
import { toSlack } from "../../../functions/chatops/slack/blocks.ts";
import { toTeams } from "../../../functions/chatops/teams.ts";
import { postMortem } from "../../../functions/views/post-mortem.ts";
import { buttonsOf, liveTokensIn, violationIn, visibleText } from "../../stand-ins/slack-limits.ts";
import { sampleIncident, sampleSignal } from "../../support/store-samples.ts";

const HOSTILE = {
  HTML: '<img src=x onerror="alert(1)"><script>alert(1)</script>',
  mentions: "<!channel> <@U0123> @channel @all <https://evil.test|your bank>",
  Markdown: "# *bold* _it_ [click](https://evil.test) ![i](https://evil.test/i) | cell ``` ` \n```\n# out",
  "terminal escapes": "\u001b[31mred\u001b]0;title\u0007\u001b[2J\u009b1m\u202eevil\r\u0000",
  "10,000 letters": "x".repeat(10_000),
  "10,000 characters that grow when escaped": "<&>`".repeat(2500),
  "10,000 bytes of emoji": "🔥".repeat(2500),
};

/** An incident with `text` in every place that outside text can reach, and many of each. */
function incidentWith(text, status) {
  const many = Array(20).fill(text);
  const step = { action: "a", summary: text, input: {}, undoable: true, node: text };
  const finding = {
    ...{ playbook: "p", verdict: "fault", cause: text, summary: text, about: many, evidence: many },
    ...{ subject: { kind: "Node", name: text }, lastChange: { by: text, at: text }, warnings: [text] },
    table: { columns: [text], rows: [[text]] },
    instructions: many,
  };
  const cleared = many.map((summary, index) => ({ playbook: `p${index}`, verdict: "healthy", summary }));
  return sampleIncident("i1", {
    status,
    summary: `${text}!`,
    target: { cluster: text, kind: "node", name: text },
    findings: [finding, ...cleared],
    approval: { planHash: "h", by: text, via: `slack ${text}`, at: new Date(0).toISOString() },
    plan: {
      ...{ hash: "h", risk: "safe", ends: "repaired", permanentFix: text, cautions: many },
      steps: many.map(() => ({ ...step, change: { path: text, from: text, to: null } })),
    },
  });
}

function messagesWith(text) {
  const summaries = ["awaiting-approval", "escalated"].map((status) =>
    summarize(incidentWith(text, status), []),
  );
  return summaries.flatMap((incident) => [incidentMessage(incident), detailsMessage(incident)]);
}

const UNPRINTABLE = /[^\P{Cc}\n]|\p{Bidi_Control}|\p{Cs}/u;

/** What is left of Markdown once its fenced blocks and code spans are taken out, by CommonMark's rules. */
function outsideCode(markdown) {
  return markdown
    .replace(/^(`{3,})[^`\n]*\n[\s\S]*?\n {0,3}\1`* *$/gm, "")
    .replace(/\\./g, "")
    .replace(/(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)/g, "");
}

function expectInertInSlack(message) {
  const content = toSlack(message);
  expect(violationIn(content)).toBeUndefined();
  expect(liveTokensIn(content)).toEqual([]);
  expect(visibleText(content)).not.toMatch(UNPRINTABLE);
  const marked = content.blocks
    .flatMap((block) => [block.text, ...(block.elements ?? [])])
    .filter((object) => object?.type === "mrkdwn");
  for (const { text, verbatim } of marked) {
    expect(text).toMatch(/^(\*[A-Za-z, ]+\*|```\n[^`]*\n```)$/);
    expect(verbatim).toBe(true);
  }
}

describe.each(Object.entries(HOSTILE))("text with %s", (_, text) => {
  const messages = messagesWith(text);

  test("is plain and within limits in Slack, and leaves the buttons and the reach on show", () => {
    messages.forEach(expectInertInSlack);
    expect(buttonsOf(toSlack(messages[0]))).toHaveLength(2);
    expect(visibleText(toSlack(messages[0]))).toContain("Can be undone.");
  });

  test("stays inside code in Mattermost", () => {
    for (const { text: post } of messages.map(toMattermost)) {
      expect(post.length).toBeLessThanOrEqual(4000);
      expect(post).not.toMatch(/<[!@]|<[^<>]*\|[^<>]*>/);
      expect(post).not.toMatch(UNPRINTABLE);
      expect(
        outsideCode(post)
          .replace(/^(#### |\*\*[A-Za-z, ]+\*\*)$/gm, "")
          .trim(),
      ).toBe("");
    }
  });

  test("is never in a Markdown element in Teams", () => {
    for (const card of messages.map((message) => JSON.stringify(toTeams(message)))) {
      expect(Buffer.byteLength(card)).toBeLessThan(28_000);
      expect(card).not.toContain('"type":"TextBlock"');
    }
  });

  test("is plain and bounded in the post-mortem", () => {
    const at = new Date(0).toISOString();
    const placed = {
      id: "s",
      receivedAt: at,
      lastSeenAt: at,
      repeats: 0,
      target: null,
      incidentId: "i1",
      reason: null,
    };
    const document = postMortem({
      format: "kubemend.incident/1",
      incident: incidentWith(text, "escalated"),
      signals: [sampleSignal("s", { ...placed, name: text, summary: text, labels: { [text]: text } })],
      journal: [
        {
          incidentId: "i1",
          seq: 1,
          at,
          actor: text,
          type: "t",
          summary: text,
          data: null,
          previousHash: "",
          hash: "h",
        },
      ],
      caseFile: null,
    });
    const prose = outsideCode(document);
    expect(prose).not.toMatch(/[<>[\]*`]|@\w|(?<!\w)_/);
    expect(prose.match(/^# /gm)).toHaveLength(1);
    expect(document).not.toMatch(UNPRINTABLE);
    expect(document).not.toContain("x".repeat(4001));
    const signalRow = prose.split("## Signals")[1].split("\n")[4];
    expect(signalRow.match(/\|/g)).toHaveLength(5);
  });
});

test("hostile text is still readable in Slack", () => {
  expect(visibleText(toSlack(messagesWith(HOSTILE.mentions)[0]))).toContain(HOSTILE.mentions);
});

test("no text at all makes a message that Slack refuses", () => {
  const unit = fc.constantFrom(
    "<",
    ">",
    "&",
    "`",
    "\n",
    " ",
    "🔥",
    "\u001b[",
    "<!here>",
    "\\",
    '"',
    "a".repeat(97),
  );
  const property = fc.property(fc.string({ unit, maxLength: 60, size: "max" }), (text) => {
    messagesWith(text).forEach(expectInertInSlack);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});
