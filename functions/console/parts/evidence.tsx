import { listOf, plainLine } from "../../../shared/domain/text.ts";
import type { EvidenceView, Grid } from "../../views/evidence.ts";
import { type CauseView, checkLists, type IncidentView } from "../../views/incident.ts";
import { Advice, Facts, Sentences, Table, When } from "./elements.tsx";
import { Card } from "./layout.tsx";

function Reachability({ grid: { kinds, receivers, rows } }: { grid: Grid }) {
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
      <p class="aside">{plainLine(kinds)}</p>
      <Table label="Reachability between nodes" columns={["", ...receivers.map((to) => `to ${to}`)]}>
        {rows.map(({ from, works }) => (
          <tr>
            <th scope="row">from {plainLine(from, 80)}</th>
            {works.map(cell)}
          </tr>
        ))}
      </Table>
    </div>
  );
}

export function Evidence({ of: { lines, table, grids } }: { of: EvidenceView }) {
  return (
    <>
      <Sentences lines={lines} />
      {grids.map((grid) => (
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

export function CauseFacts({ cause: { subject, affects, lastChange, playbook, id } }: { cause: CauseView }) {
  return (
    <Facts
      rows={{
        Where: subject && plainLine(subject),
        Affects: plainLine(affects),
        "Last changed": lastChange && (
          <>
            by {plainLine(lastChange.by, 128)}, <When at={lastChange.at} />
          </>
        ),
        Playbook: plainLine(`${playbook} (${id})`),
      }}
    />
  );
}

export function HelpLink({ cause: { docs } }: { cause: CauseView }) {
  return docs ? <a href={`/${docs}`}>Read about this cause</a> : null;
}

export function Gaps({ view: { gaps } }: { view: IncidentView }) {
  if (gaps.length === 0) return null;
  return (
    <Card title="Could not check">
      <ul class="rows">
        {gaps.slice(0, 20).map(({ reasons, remedy, instructions, playbooks }, index) => (
          <li>
            {reasons.slice(0, 20).map(({ summary, evidence }) => (
              <>
                <p>{plainLine(summary, 1000)}</p>
                <Sentences lines={evidence} />
              </>
            ))}
            {remedy && (
              <p>
                <strong>Next:</strong> {plainLine(remedy, 1000)}
              </p>
            )}
            <Advice id={`gap-${index}`} passages={instructions} />
            <p class="aside">Leaves open: {listOf(playbooks, 8)}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function OtherChecks({ view }: { view: IncidentView }) {
  const lists = checkLists(view).map(([title, checks]) => {
    const id = title.toLowerCase().replaceAll(" ", "-");
    return (
      <details id={id} open={!view.cause && checks === view.ruledOut}>
        <summary id={`${id}-summary`}>
          {title} <span class="aside">({checks.length})</span>
        </summary>
        <dl class="reasons">
          {checks.map(({ playbook, summary, reasons }) => (
            <>
              <dt>{playbook}</dt>
              <dd>{plainLine(checks === view.ruledOut ? summary : reasons, 1000)}</dd>
            </>
          ))}
        </dl>
      </details>
    );
  });
  return lists.length > 0 ? <Card title="Other checks">{lists}</Card> : null;
}

export function AlsoSeen({
  view: { otherCauses, consequences, byDesign, warnings },
}: {
  view: IncidentView;
}) {
  const lines = [
    ...consequences.flatMap(({ confirmed, text }) => (confirmed ? text : [])),
    ...byDesign.map((summary) => `By design: ${summary}`),
    ...warnings,
  ];
  if (otherCauses.length + lines.length === 0) return null;
  return (
    <Card title="Also seen">
      {otherCauses.slice(0, 50).map((cause) => (
        <p>
          <strong>{cause.title}:</strong> {plainLine(cause.summary, 1000)} <HelpLink cause={cause} />
        </p>
      ))}
      <Sentences lines={[...new Set(lines)]} />
    </Card>
  );
}
