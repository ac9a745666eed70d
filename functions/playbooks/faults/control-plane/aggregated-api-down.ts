import { z } from "zod";
import { code } from "../../../../shared/domain/advice.ts";
import { aggregatedApis } from "../../../../shared/domain/facts/control-plane.ts";
import { fault, healthy, skipped, unsure, type Verdict } from "../../../../shared/domain/finding.ts";
import { type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { count, listOf } from "../../../../shared/domain/text.ts";
import { formatDuration, MINUTE } from "../../../../shared/domain/time.ts";
import { answering, blind } from "../../lib/control-plane/survey.ts";
import { withError } from "../../lib/errors/conclusion.ts";
import { errorIn } from "../../lib/errors/read-error.ts";
import { kubectl } from "../../lib/kubectl.ts";
import { defineFault } from "../define-fault.ts";

const { spec, isAsked } = answering("aggregated-api-down", [
  "KubeAggregatedAPIDown",
  "KubeAggregatedAPIErrors",
]);

/** An API that has just been installed or restarted gets this long, unless an alert is about it. */
const STARTING_MS = 2 * MINUTE;
/** The stock alerts look this far back. */
const RECENT_MS = 10 * MINUTE;

const Detail = z.object({ names: z.array(z.string()) });
type Detail = z.infer<typeof Detail>;

export const aggregatedApiDown = defineFault({
  ...spec,
  title: "An aggregated API, such as the metrics API, is down",
  page: "control-plane",
  risk: "escalate",
  causes: { "aggregated-api-flapping": { title: "An aggregated API comes and goes", risk: "escalate" } },
  // A broken pod network takes such an API down too.
  layer: "symptom",
  explains: ["api-server-errors"],
  detail: Detail,
  *diagnose(input): Inquiry<Verdict<Detail> | Verdict<Detail>[]> {
    const { now, thorough, signals } = input;
    const asked = isAsked(input);
    if (!asked && !thorough) return skipped("No alert is about an aggregated API");
    const apis = yield* orElse(readList(aggregatedApis()), (lack) => blind(lack, asked));
    if (!Array.isArray(apis)) return apis;
    const isNamed = (name: string) =>
      signals.some((signal) => spec.looksAt(signal) && signal.labels.name === name);
    const ailing = apis.filter(({ name, available, since }) =>
      available ? isNamed(name) && now - since < RECENT_MS : asked || now - since > STARTING_MS,
    );
    const down = apis.filter(({ available }) => !available).map(({ name }) => name);
    if (ailing.length === 0)
      return down.length === 0
        ? healthy(`The cluster has ${count(apis.length, "aggregated API")}, and none is down`)
        : unsure(
            `The aggregated API ${listOf(down)} has been down for under two minutes`,
            "Give it time to start.",
            {
              lookAgainInMs: MINUTE,
            },
          );

    // One server often answers for several APIs.
    const sharing = ({ service: { namespace, name } }: (typeof apis)[number]) =>
      ailing.filter(({ service }) => service.namespace === namespace && service.name === name);
    return ailing
      .filter((api) => sharing(api)[0] === api)
      .map((api) => {
        const { service, available, since, reason, message } = api;
        const names = sharing(api).map(({ name }) => name);
        const found = { subject: { kind: "Service", ...service }, detail: { names } };
        const which = `The aggregated API ${listOf(names)}`;
        if (available)
          return fault("aggregated-api-flapping", {
            ...found,
            summary: `${which} answers now, and came back only ${formatDuration(now - since)} ago`,
          });
        const summary = `${which} has been down for ${formatDuration(now - since)}`;
        const evidence = ["While it is, discovery is incomplete and namespaces cannot be deleted."];
        return withError(
          fault("aggregated-api-down", { ...found, summary, evidence }),
          errorIn("kube-apiserver", `${reason}: ${message}`),
        );
      });
  },
  plan: ({ subject: { namespace = "", name }, detail: { names } }) => ({
    instructions: [
      "Look at the pods behind its Service, which the API servers must be able to reach:",
      code(
        kubectl("-n", namespace, "describe", "service", name),
        kubectl("-n", namespace, "get", "pods", "-o", "wide"),
      ),
      "If its server was removed for good, remove the registration too:",
      code(kubectl("delete", "apiservice", ...names)),
    ],
    permanentFix: ["Run that server with two replicas, and uninstall it with the tool that installed it."],
  }),
});
