import type { Finding } from "../../../shared/domain/finding.ts";
import { describeSubject } from "../../../shared/domain/target.ts";
import { listOf, plainLine } from "../../../shared/domain/text.ts";
import { type Cleared, type Digest, type Grid, reachabilityGrids } from "../../views/digest.ts";
import { Copyable, Facts, Sentences, Table, When } from "./bits.tsx";
import { Card } from "./layout.tsx";

function Reachability({ grid: { kinds, senders, receivers, works } }: { grid: Grid }) {
  const cell = (result: boolean | undefined) => {
    if (result === undefined)
      return (
        <td data-tone="calm">
          <span aria-hidden="true">·</span>
          <span class="unseen">not tried</span>
        </td>
      );
    return result ? <td data-tone="good">✓ works</td> : <td data-tone="bad">✕ fails</td>;
  };
  return (
    <div class="grid">
      <p class="aside">{plainLine(kinds.join("; "))}</p>
      <Table label="Reachability between nodes" columns={["", ...receivers.map((to) => `to ${to}`)]}>
        {senders.map((from) => (
          <tr>
            <th scope="row">from {plainLine(from, 80)}</th>
            {receivers.map((to) => cell(works(from, to)))}
          </tr>
        ))}
      </Table>
    </div>
  );
}

export function Measurements({ of: { table, paths } }: { of: Pick<Finding, "table" | "paths"> }) {
  return (
    <>
      {reachabilityGrids(paths).map((grid) => (
        <Reachability grid={grid} />
      ))}
      {table && (
        <Table label="Evidence" columns={table.columns}>
          {table.rows.slice(0, 100).map((row) => (
            <tr>
              {row.map((cell) => (
                <td>{plainLine(cell, 200)}</td>
              ))}
            </tr>
          ))}
        </Table>
      )}
    </>
  );
}

export function CauseFacts({
  finding: { subject, about, lastChange, playbook, cause },
}: {
  finding: Finding;
}) {
  return (
    <Facts
      rows={{
        Where: subject && plainLine(describeSubject(subject)),
        Affects: about && plainLine(listOf(about, 12)),
        "Last changed": lastChange && (
          <>
            by {plainLine(lastChange.by, 128)}, <When at={lastChange.at} />
          </>
        ),
        Playbook: plainLine(`${playbook} (${cause})`),
      }}
    />
  );
}

export function Gaps({ gaps }: Pick<Digest, "gaps">) {
  if (gaps.length === 0) return null;
  return (
    <Card title="Could not check">
      <ul class="rows">
        {gaps.slice(0, 20).map(({ reason, remedy, playbooks, finding }, index) => (
          <li>
            <p>{plainLine(reason, 1000)}</p>
            <Sentences lines={finding.evidence} />
            {remedy && (
              <p>
                <strong>Next:</strong> {plainLine(remedy, 1000)}
              </p>
            )}
            {finding.instructions && <Copyable id={`gap-${index}`} text={finding.instructions.join("\n")} />}
            <p class="aside">Leaves open: {listOf(playbooks, 8)}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function ClearedList({
  id,
  title,
  cleared,
  open,
}: {
  id: string;
  title: string;
  cleared: Cleared[];
  open?: boolean;
}) {
  if (cleared.length === 0) return null;
  return (
    <details id={id} open={open}>
      <summary id={`${id}-summary`}>
        {title} <span class="aside">({cleared.length})</span>
      </summary>
      <dl class="reasons">
        {cleared.map(({ playbook, summaries }) => (
          <>
            <dt>{playbook}</dt>
            <dd>{plainLine(summaries.join(". "), 1000)}</dd>
          </>
        ))}
      </dl>
    </details>
  );
}

export function RuledOut({ digest: { causes, ruledOut, notApplicable, skipped } }: { digest: Digest }) {
  if (ruledOut.length + notApplicable.length + skipped.length === 0) return null;
  return (
    <Card title="Ruled out">
      <ClearedList id="sound" title="Checked and sound" cleared={ruledOut} open={causes.length === 0} />
      <ClearedList id="not-applicable" title="Not applicable" cleared={notApplicable} />
      <ClearedList id="skipped" title="Skipped, in whole or in part" cleared={skipped} />
    </Card>
  );
}

export function AlsoSeen({ digest: { causes, consequences, byDesign, warnings } }: { digest: Digest }) {
  const lines = [
    ...causes
      .slice(1)
      .map(({ verdict, summary }) => `${verdict === "fault" ? "Another fault" : "Likely too"}: ${summary}`),
    ...consequences.flatMap(({ verdict, summary, explainedBy }) =>
      verdict === "fault" ? `Follows from ${explainedBy}: ${summary}` : [],
    ),
    ...byDesign.map((summary) => `By design: ${summary}`),
    ...warnings,
  ];
  return lines.length > 0 ? (
    <Card title="Also seen">
      <Sentences lines={[...new Set(lines)]} />
    </Card>
  ) : null;
}
