import { clip } from "../../shared/domain/text.ts";
import { codeBlock, codeSpan } from "../views/markdown.ts";
import type { Message, Part } from "./message.ts";

/** The limit of a post on old schemas. */
const LONGEST = 4000;

/** Mattermost rewrites Slack's `<!channel>`, `<@U1>` and `<url|label>` before it looks for code spans. */
const unlikeSlack = (text: string) => text.replace(/<(?=[!@]|[^<>]*\|)/g, "‹");

/** Mentions and markup count nowhere in code, so that is where all outside text goes. */
function partText({ heading, lines, code, essential }: Part, limit: number): string {
  const text = clip(unlikeSlack(lines.join("\n")), essential ? limit * 16 : limit);
  const body = code ? codeBlock(text) : text.split("\n").map(codeSpan).join("\n");
  return heading ? `**${heading}**\n${body}` : body;
}

export function toMattermost({ title, parts, footer, links = [] }: Message): { text: string } {
  // Fences grow with the backticks inside them, so only the finished text can be measured.
  for (let limit = LONGEST; ; limit = Math.floor(limit * 0.7)) {
    const text = [
      title && `#### ${codeSpan(unlikeSlack(clip(title, 200)))}`,
      ...parts.map((part) => partText(part, limit)),
      footer && codeSpan(footer),
      links.map(({ text, href }) => `[${text}](${href})`).join(" · "),
    ]
      .filter(Boolean)
      .join("\n\n");
    if (text.length <= LONGEST || limit < 10) return { text };
  }
}
