import { clip } from "../../shared/domain/text.ts";
import type { Message } from "./message.ts";

/** Keeps a whole card under the 28 KB that Teams takes, at three bytes to a character. */
const LONGEST_PART = 900;
const LONGEST_ESSENTIAL = 2000;

/** A `TextRun`, unlike a `TextBlock`, is never read as Markdown. */
const paragraph = (text: string, style: object = {}, spacing = "None") => ({
  type: "RichTextBlock",
  spacing,
  inlines: [{ type: "TextRun", text, ...style }],
});

/** An Adaptive Card, which both Workflows and the older connectors take. */
export function toTeams({ preview, title, parts, footer, links = [] }: Message): object {
  const body = [
    paragraph(clip(title ?? preview, 200), { weight: "Bolder", size: "Medium" }),
    ...parts.flatMap(({ heading, lines, code, essential }) => [
      ...(heading ? [paragraph(heading, { weight: "Bolder" }, "Medium")] : []),
      ...clip(lines.join("\n"), essential ? LONGEST_ESSENTIAL : LONGEST_PART)
        .split("\n")
        .filter(Boolean)
        .slice(0, 12)
        .map((line) => paragraph(line, code ? { fontType: "Monospace" } : {})),
    ]),
    ...(footer ? [paragraph(footer, { isSubtle: true, size: "Small" }, "Medium")] : []),
  ];
  const actions = links.map(({ text, href }) => ({ type: "Action.OpenUrl", title: text, url: href }));
  const content = { type: "AdaptiveCard", version: "1.2", body, actions, msteams: { width: "Full" } };
  return {
    type: "message",
    attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", content }],
  };
}
