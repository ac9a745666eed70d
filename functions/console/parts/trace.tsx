import { plainBlock, plainLine } from "../../../shared/domain/text.ts";
import type { Trace } from "../../../shared/domain/trace.ts";
import { type Obstacle, STOP_MARKS, type Stop, traceView } from "../../views/trace.ts";
import { Advice, Sentences } from "./elements.tsx";
import { Card } from "./layout.tsx";

const STOP_TONES = { passed: "good", dropped: "bad", unseen: "warn" };

function PathStop({ stop: { state, place, host, summary } }: { stop: Stop }) {
  return (
    <li data-state={state} data-tone={STOP_TONES[state]}>
      <span class="mark" aria-hidden="true">
        {state !== "passed" && STOP_MARKS[state]}
      </span>
      <div>
        <strong>{plainLine(place, 200)}</strong>{" "}
        {host && <span class="aside">on {plainLine(host, 200)}</span>}
        {summary && <p>{plainLine(summary)}</p>}
      </div>
    </li>
  );
}

/** The packet's way there and back, with the drop marked on it. It draws nothing if no packet was seen. */
export function TracePath({ trace }: { trace: Trace }) {
  const { legs } = traceView(trace);
  return legs.length > 0 ? (
    <div class="path">
      {legs.map(({ direction, stops }) => (
        <div>
          <h3>{direction}</h3>
          <ol>
            {stops.map((stop) => (
              <PathStop stop={stop} />
            ))}
          </ol>
        </div>
      ))}
    </div>
  ) : null;
}

/** The rule has no button, since it is no command. */
function ObstacleCard({ id, obstacle: { title, what, cure } }: { id: string; obstacle: Obstacle }) {
  return (
    <Card title={title} tone={title === "Cause" ? "bad" : "warn"}>
      {what.map(({ kind, text }) =>
        kind === "code" ? <pre class="rule">{plainBlock(text)}</pre> : <p>{plainLine(text, 1000)}</p>,
      )}
      <Advice id={id} passages={cure} />
    </Card>
  );
}

/** A whole trace: the path beside its cause and cure. `id` must be unique on the page. */
export function TraceReport({ trace, id = "trace" }: { trace: Trace; id?: string }) {
  const { legs, obstacles, unseen, notes } = traceView(trace);
  const remarks = notes.length > 0 && (
    <Card title="Notes">
      <Sentences lines={notes} />
    </Card>
  );
  return (
    <div class="columns trace">
      <div class="column">
        {legs.length > 0 && (
          <Card title="Path">
            <TracePath trace={trace} />
          </Card>
        )}
        {trace.result === "delivered" && remarks}
      </div>
      <div class="column">
        {obstacles.map((obstacle, index) => (
          <ObstacleCard id={`${id}-cure-${index}`} obstacle={obstacle} />
        ))}
        {unseen.length > 0 && (
          <Card title="Not seen" tone="warn">
            <Advice id={`${id}-unseen`} passages={unseen} />
          </Card>
        )}
        {trace.result !== "delivered" && remarks}
      </div>
    </div>
  );
}
