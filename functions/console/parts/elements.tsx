import type { Child, PropsWithChildren } from "hono/jsx";
import type { Incident, Status } from "../../../shared/domain/incident.ts";
import type { Target } from "../../../shared/domain/target.ts";
import { plainBlock, plainLine } from "../../../shared/domain/text.ts";
import type { Passage } from "../../views/advice.ts";
import { relativeTime } from "../../views/wording.ts";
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

export function StatusBadge({ incident: { status, outcome } }: { incident: Incident }) {
  const { label, tone } = STATUS_WORDS[status];
  return <Badge tone={tone}>{outcome ? `${label}: ${outcome}` : label}</Badge>;
}

export function When({ at }: { at: string }) {
  const text = plainLine(at, 40);
  return (
    <time datetime={text} title={text}>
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
}

export function Choice({ label, name, options, chosen }: ChoiceProps) {
  return (
    <label>
      {label}
      <select id={`choose-${name}`} name={name}>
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

export function Pager({ url, next }: { url: URL; next: string | null }) {
  const pageAt = (cursor: string) => {
    const query = new URLSearchParams(url.search);
    query.set("cursor", cursor);
    return `?${query}`;
  };
  return (
    <p class="pager">
      {url.searchParams.get("cursor") && (
        <a id="newest" href={pageAt("")}>
          Newest
        </a>
      )}
      {next && (
        <a id="older" href={pageAt(next)}>
          Older
        </a>
      )}
    </p>
  );
}
