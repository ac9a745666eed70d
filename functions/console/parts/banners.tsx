import type { Overview } from "../../../shared/domain/overview.ts";
import { plainLine } from "../../../shared/domain/text.ts";
import { pauseNotice } from "../../views/wording.ts";
import type { ConsoleUser } from "../session/user.ts";
import { ActionForm, When } from "./elements.tsx";

/** What stops repairs, or is wrong with kubemend itself. With an `operator`, the buttons that resume repairs. */
export function Banners({ overview, operator }: { overview: Overview; operator?: ConsoleUser }) {
  const resume = (cluster: string | null, label: string) =>
    operator &&
    (cluster !== null || !operator.clusters) && (
      <ActionForm action="/status/resume" user={operator} fields={{ cluster }}>
        <button type="submit" id={`${label} ${cluster}`.replaceAll(" ", "-")}>
          {label}
        </button>
      </ActionForm>
    );
  return (
    <>
      {overview.pauses.map((pause) => (
        <div class="notice" data-tone="warn">
          <p>
            <strong>Paused:</strong> {plainLine(pauseNotice(pause, Date.parse(overview.now)), 1000)}
          </p>
          {resume(pause.cluster, "Resume")}
        </div>
      ))}
      {overview.clusters.map(
        ({ name, breaker }) =>
          breaker && (
            <div class="notice" data-tone="bad">
              <p>
                <strong>The breaker stopped repairs in {plainLine(name)}</strong> <When at={breaker.since} />:{" "}
                {plainLine(breaker.reason)}
              </p>
              {resume(name, "Close the breaker")}
            </div>
          ),
      )}
      {overview.alerts.map(
        ({ name, summary }) =>
          name !== "BreakerOpen" && (
            <p class="notice" data-tone="bad">
              {plainLine(summary)}
            </p>
          ),
      )}
    </>
  );
}
