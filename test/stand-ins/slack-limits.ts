// Slack's documented limits on a message, for the stand-in Slack. It shares no code with the product.

class Refused extends Error {}

function demand(holds, what, code = "invalid_blocks") {
  if (!holds) throw new Refused(what, { cause: code });
}

function checkText(object, limit, where, kinds = ["plain_text", "mrkdwn"]) {
  demand(kinds.includes(object?.type), `${where} must be ${kinds.join(" or ")}`);
  demand(
    object.text?.length >= 1 && object.text.length <= limit,
    `${where} must have 1 to ${limit} characters`,
  );
  demand(!("verbatim" in object) || object.type === "mrkdwn", `${where}: verbatim is for mrkdwn`);
  demand(!("emoji" in object) || object.type === "plain_text", `${where}: emoji is for plain_text`);
}

const checkPlain = (object, limit, where) => checkText(object, limit, where, ["plain_text"]);
const isUnique = (items) => new Set(items).size === items.length;

function checkButton({ type, text, value = "", action_id = "", style, confirm }) {
  demand(type === "button", "this stand-in knows only buttons");
  checkPlain(text, 75, "a button's text");
  demand(value.length <= 2000 && action_id.length <= 255, "a button's value or action_id is too long");
  demand([undefined, "primary", "danger"].includes(style), "a button's style is unknown");
  if (!confirm) return;
  checkPlain(confirm.title, 100, "a confirmation's title");
  checkPlain(confirm.text, 300, "a confirmation's text");
  checkPlain(confirm.confirm, 30, "a confirmation's button");
  checkPlain(confirm.deny, 30, "a confirmation's button");
}

const BLOCKS = {
  header: ({ text }) => checkPlain(text, 150, "a header"),
  section: ({ text }) => checkText(text, 3000, "a section"),
  context({ elements }) {
    demand(elements.length >= 1 && elements.length <= 10, "a context block has 1 to 10 elements");
    for (const element of elements) checkText(element, 3000, "a context element");
  },
  actions({ elements }) {
    demand(elements.length >= 1 && elements.length <= 25, "an actions block has 1 to 25 elements");
    demand(isUnique(elements.map((element) => element.action_id)), "an action_id is repeated");
    elements.forEach(checkButton);
  },
};

/** Slack's error code and the reason, or undefined for a message that Slack takes. */
export function violationIn({ text = "", blocks = [] }) {
  try {
    demand(text !== "" || blocks.length > 0, "the message is empty", "no_text");
    demand(Buffer.byteLength(text) <= 4000, "text is over 4,000 bytes", "msg_too_long");
    demand(blocks.length <= 50, "there are over 50 blocks");
    // Undocumented; it is where one field report met the limit.
    demand(JSON.stringify(blocks).length <= 13_000, "the blocks are too long", "msg_blocks_too_long");
    const ids = blocks.flatMap((block) => block.block_id ?? []);
    demand(isUnique(ids) && ids.every((id) => id.length <= 255), "a block_id is repeated or too long");
    for (const block of blocks) {
      demand(BLOCKS[block.type], `this stand-in knows no ${block.type} block`);
      BLOCKS[block.type](block);
    }
    return undefined;
  } catch (error) {
    if (error instanceof Refused) return { code: error.cause, reason: error.message };
    throw error;
  }
}

function textObjectsIn(value) {
  if (value === null || typeof value !== "object") return [];
  if (value.type === "plain_text" || value.type === "mrkdwn") return [value];
  return Object.entries(value).flatMap(([key, item]) => (key === "confirm" ? [] : textObjectsIn(item)));
}

/** What a person reads in a message. */
export function visibleText({ text = "", blocks = [] }) {
  const shown = blocks.length > 0 ? textObjectsIn(blocks).map((object) => object.text) : [text];
  return shown.join("\n").replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

/** The mentions and links that Slack would bring to life: whatever stands between raw angle brackets. */
export function liveTokensIn({ text, blocks }) {
  return JSON.stringify([text, blocks]).match(/<[^<>]*>/g) ?? [];
}

export function buttonsOf({ blocks = [] }) {
  return blocks.filter(({ type }) => type === "actions").flatMap(({ elements }) => elements);
}
