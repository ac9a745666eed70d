import type { Child, PropsWithChildren } from "hono/jsx";
import type { Incident, Status } from "../../../shared/domain/incident.ts";
import type { Target } from "../../../shared/domain/target.ts";
import { plainBlock, plainLine } from "../../../shared/domain/text.ts";
import { formatTime } from "../../../shared/domain/time.ts";
import { MOST_COUNTED } from "../../../shared/store/store.ts";
import type { Passage } from "../../views/advice.ts";
import { isOver, progressOf, relativeTime } from "../../views/wording.ts";
import type { ConsoleUser } from "../session/user.ts";

export const STATUS_WORDS: Record<Status, { label: string; tone: string }> = {
  diagnosing: { label: "Diagnosing", tone: "busy" },
  "awaiting-approval": { label: "Awaiting approval", tone: "warn" },
  deferred: { label: "Deferred", tone: "warn" },
  repairing: { label: "Repairing", tone: "busy" },
  verifying: { label: "Verifying", tone: "busy" },
  repaired: { label: "Repaired", tone: "good" },
  mitigated: { label: "Mitigated", tone: "warn" },
  "no-action": { label: "No action", tone: "calm" },
  escalated: { label: "Escalated", tone: "bad" },
  undone: { label: "Undone", tone: "calm" },
};

export function Badge({ tone, children }: PropsWithChildren<{ tone: string }>) {
  return (
    <span class="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function StatusBadge({ incident }: { incident: Incident }) {
  const { label, tone } = STATUS_WORDS[incident.status];
  const detail = incident.outcome ?? progressOf(incident);
  return <Badge tone={isOver(incident) ? "calm" : tone}>{detail ? `${label}: ${detail}` : label}</Badge>;
}

export function When({ at }: { at: string }) {
  const text = plainLine(at, 40);
  return (
    <time datetime={text} title={formatTime(text)}>
      {relativeTime(text, Date.now())}
    </time>
  );
}

export function targetName({ cluster, kind, name }: Target): string {
  return plainLine(kind === "cluster" ? `cluster ${cluster}` : `${kind} ${name} in ${cluster}`, 160);
}

export function Sentences({ lines }: { lines: readonly string[] | undefined }) {
  return lines?.length ? (
    <ul class="points">
      {lines.slice(0, 50).map((line) => (
        <li>{plainLine(line, 1000)}</li>
      ))}
    </ul>
  ) : null;
}

export function Facts({ rows }: { rows: Record<string, Child> }) {
  return (
    <dl class="facts">
      {Object.entries(rows).map(
        ([term, value]) =>
          value && (
            <>
              <dt>{term}</dt>
              <dd>{value}</dd>
            </>
          ),
      )}
    </dl>
  );
}

/** Only code has a button, so that no sentence is pasted into a shell. */
export function Advice({ id, passages }: { id: string; passages: readonly Passage[] }) {
  return passages.length > 0 ? (
    <div class="advice">
      {passages.map(({ kind, text }, index) =>
        kind === "code" ? (
          <>
            <pre id={`${id}-${index}`}>{plainBlock(text)}</pre>
            <button type="button" id={`copy-${id}-${index}`} data-copy={`${id}-${index}`}>
              Copy
            </button>
          </>
        ) : (
          <p>{plainBlock(text)}</p>
        ),
      )}
    </div>
  ) : null;
}

/** A wide table scrolls by itself, and takes focus so that a keyboard can scroll it. */
export function Table({
  label,
  columns,
  children,
}: PropsWithChildren<{ label: string; columns: readonly string[] }>) {
  return (
    <section class="scroll" aria-label={label} tabindex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col">{plainLine(column, 80)}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  );
}

interface FormProps {
  action: string;
  user: ConsoleUser;
  fields?: Record<string, string | null | undefined>;
}

export function ActionForm({ action, user, fields, children }: PropsWithChildren<FormProps>) {
  const hidden = Object.entries({ ...fields, formToken: user.formToken });
  return (
    <form method="post" action={action}>
      {hidden.map(([name, value]) => value && <input type="hidden" name={name} value={value} />)}
      {children}
    </form>
  );
}

interface ChoiceProps {
  label: string;
  name: string;
  /** Values, with what each is shown as. */
  options: readonly (readonly [string, string])[];
  chosen?: string | null;
  /** Shown until a person has chosen, which they must. */
  prompt?: string;
}

export function Choice({ label, name, options, chosen, prompt }: ChoiceProps) {
  return (
    <label>
      {label}
      <select id={`choose-${name}`} name={name} required={prompt !== undefined}>
        {prompt && <option value="">{prompt}</option>}
        {options.map(([value, text]) => (
          <option value={value} selected={value === chosen}>
            {plainLine(text, 80)}
          </option>
        ))}
      </select>
    </label>
  );
}

export const allOr = (names: readonly string[]): [string, string][] => [
  ["", "All"],
  ...names.map((name): [string, string] => [name, name]),
];

/** A cursor leads only onwards, so each link carries those of the pages before it. */
const LONGEST_TRAIL = 40;

export function Pager({
  url,
  page: { next, total },
}: {
  url: URL;
  page: { next: string | null; total: number };
}) {
  const here = url.searchParams.get("cursor");
  const trail = url.searchParams.get("trail")?.split(" ").filter(Boolean) ?? [];
  const pageAt = (cursor: string, earlier: string[]) => {
    const query = new URLSearchParams(url.search);
    for (const [name, value] of Object.entries({ cursor, trail: earlier.slice(-LONGEST_TRAIL).join(" ") })) {
      if (value) query.set(name, value);
      else query.delete(name);
    }
    return `?${query}`;
  };
  return (
    <p class="pager">
      {total > 0 && (
        <span class="aside">{`${total.toLocaleString("en")}${total === MOST_COUNTED ? " or more" : ""} in all`}</span>
      )}
      {trail.length > 0 && (
        <a id="first" href={pageAt("", [])}>
          First
        </a>
      )}
      {here && (
        <a id="previous" href={pageAt(trail.at(-1) ?? "", trail.slice(0, -1))}>
          Previous
        </a>
      )}
      {next && (
        <a id="next" href={pageAt(next, here ? [...trail, here] : [])}>
          Next
        </a>
      )}
    </p>
  );
}
