import type { Finding } from "../../../shared/domain/finding.ts";
import { type Incident, leadFinding } from "../../../shared/domain/incident.ts";
import { plainLine } from "../../../shared/domain/text.ts";
import { findIncident } from "../../api/queries.ts";
import { digestFindings } from "../../views/digest.ts";
import type { Runtime } from "../../worker/runtime.ts";
import { Copyable, Sentences, STATUS_WORDS, StatusBadge, targetName, When } from "../parts/bits.tsx";
import { AlsoSeen, CauseFacts, Gaps, Measurements, RuledOut } from "../parts/evidence.tsx";
import { Card, Layout, Live } from "../parts/layout.tsx";
import { Decision, PlanCard } from "../parts/plan.tsx";
import { Timeline } from "../parts/timeline.tsx";
import type { Visitor } from "../session/visitor.ts";

/** So that the plan still starts on a phone's first screen. The rest is further down. */
const KEY_EVIDENCE = 2;
const MOST_SIGNALS = 20;

function titleOf(incident: Incident): string {
  const { status, outcome, target } = incident;
  const cause = leadFinding(incident);
  if (cause) return cause.verdict === "fault" ? cause.summary : `Likely: ${cause.summary}`;
  if (status === "diagnosing") return `Looking at ${targetName(target)}`;
  if (outcome === "healthy" || outcome === "expected") return `Nothing to repair on ${targetName(target)}`;
  return outcome === "merged" ? "Part of another incident" : `No cause found yet on ${targetName(target)}`;
}

function Heading({ incident }: { incident: Incident }) {
  const { status, summary, target, createdAt, wakeAt, mergedInto, reviewOf } = incident;
  return (
    <header class="headline">
      <p class="meta">
        <span data-announce>
          <StatusBadge incident={incident} />
        </span>
        <strong>{targetName(target)}</strong>
        <span class="aside">
          opened <When at={createdAt} />
        </span>
      </p>
      <h1>{plainLine(titleOf(incident), 240)}</h1>
      {summary !== titleOf(incident) && (
        <p class="standing" data-tone={STATUS_WORDS[status].tone}>
          {plainLine(summary)}{" "}
          {wakeAt && status !== "awaiting-approval" && (
            <>
              Next look <When at={wakeAt} />.
            </>
          )}{" "}
          {mergedInto && <a href={`/incidents/${mergedInto}`}>Go to that incident</a>}
          {reviewOf && <a href={`/incidents/${reviewOf}`}>See the workaround under review</a>}
        </p>
      )}
    </header>
  );
}

function Why({ cause }: { cause: Finding }) {
  return (
    <Card title="Why kubemend believes so">
      <Sentences lines={cause.evidence?.slice(0, KEY_EVIDENCE) ?? [cause.summary]} />
      {cause.remedy && (
        <p>
          <strong>To confirm it:</strong> {plainLine(cause.remedy, 1000)}
        </p>
      )}
    </Card>
  );
}

function Evidence({ cause }: { cause: Finding }) {
  return (
    <Card title="More evidence">
      <CauseFacts finding={cause} />
      <Sentences lines={cause.evidence?.slice(KEY_EVIDENCE)} />
      <Measurements of={cause} />
    </Card>
  );
}

/** Traffic that other playbooks tried. Beside a cause, only what failed is news. */
function Reach({ findings, cause }: { findings: Finding[]; cause: Finding | undefined }) {
  const paths = findings.flatMap((finding) => finding.paths ?? []);
  const telling = cause ? !cause.paths && paths.some(({ works }) => !works) : paths.length > 0;
  return telling ? (
    <Card title="Traffic at the time of diagnosis">
      <Measurements of={{ paths }} />
    </Card>
  ) : null;
}

function Proof({ proof }: { proof: NonNullable<Incident["proof"]> }) {
  const { title, tone } = {
    passed: { title: "Proof: it works", tone: "good" },
    failed: { title: "Proof: still broken", tone: "bad" },
    unknown: { title: "Proof: not measured yet", tone: "warn" },
  }[proof.result];
  return (
    <Card title={title} tone={tone}>
      <p>{plainLine(proof.summary, 1000)}</p>
      <Sentences lines={proof.evidence} />
      <Measurements of={proof} />
    </Card>
  );
}

function ByHand({ instructions, planned }: { instructions: string[]; planned: boolean }) {
  return (
    <Card title={planned ? "By hand" : "What to do"}>
      <Copyable id="instructions" text={instructions.join("\n")} />
    </Card>
  );
}

export async function incidentPage({ store }: Runtime, visitor: Visitor, id: string) {
  const incident = await findIncident(store, visitor, id);
  const [journal, signals] = await Promise.all([
    store.journal(id),
    store.findSignals({ incidentId: id }, MOST_SIGNALS),
  ]);
  const { plan, proof, signalCount, status } = incident;
  const cause = leadFinding(incident);
  const digest = digestFindings(incident.findings);
  const permanentFix = plan?.permanentFix ?? cause?.permanentFix;

  return (
    <Layout
      title={`${STATUS_WORDS[status].label}: ${titleOf(incident)}`}
      visitor={visitor}
      section="Incidents"
      refresh={2}
    >
      <Live id="heading">
        <Heading incident={incident} />
      </Live>
      <div class="columns">
        <div class="column">
          <Live id="why">{cause && <Why cause={cause} />}</Live>
          <Live id="evidence">{cause && <Evidence cause={cause} />}</Live>
          <Live id="others">
            <Gaps gaps={digest.gaps} />
            <Reach findings={incident.findings} cause={cause} />
            <AlsoSeen digest={digest} />
            <RuledOut digest={digest} />
          </Live>
        </div>
        <div class="column">
          <Live id="plan">
            {plan && <PlanCard incident={incident} plan={plan} />}
            {cause?.instructions && <ByHand instructions={cause.instructions} planned={plan !== null} />}
          </Live>
          <Live id="decision">
            <Decision incident={incident} visitor={visitor} />
          </Live>
          <Live id="proof">{proof && <Proof proof={proof} />}</Live>
          <Live id="fix">
            {permanentFix && (
              <Card title="Permanent fix">
                <Copyable id="permanent-fix" text={permanentFix} />
              </Card>
            )}
          </Live>
        </div>
      </div>
      <Live id="timeline">
        <Timeline incidentId={id} journal={journal} signals={signals} signalCount={signalCount} />
      </Live>
      <p class="footer">
        <a href={`/incidents/${id}/post-mortem.md`}>Post-mortem</a>
        <a href={`/incidents/${id}/export.json`}>Export for replay</a>
        <code class="aside">{id}</code>
      </p>
    </Layout>
  );
}
