import type { Overview } from "../../../shared/domain/overview.ts";
import { plainLine, sentence } from "../../../shared/domain/text.ts";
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
      {overview.pauses.map(({ cluster, by, reason, until }) => (
        <div class="notice" data-tone="warn">
          <p>
            <strong>Repairs are paused in {plainLine(cluster ?? "every cluster")}</strong>, by {plainLine(by)}
            . {reason && `Reason: ${sentence(plainLine(reason))} `}
            {until ? (
              <>
                It ends <When at={until} />.
              </>
            ) : (
              "It lasts until someone resumes."
            )}
          </p>
          {resume(cluster, "Resume")}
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
