import { again } from "../../../../shared/domain/evidence.ts";
import { etcdMember } from "../../../../shared/domain/facts/etcd.ts";
import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { formatBytes } from "../../../../shared/domain/text.ts";
import { formatDuration, HOUR, SECOND } from "../../../../shared/domain/time.ts";
import { gapIn, hasAlert, type Reading, readingsOf, surveyEtcd } from "../../lib/control-plane/etcd.ts";
import {
  assessShrinking,
  describeSize,
  provedSmaller,
  Shrinking,
  shrink,
} from "../../lib/control-plane/etcd-space.ts";
import { answering, surveyPlane, wholeCluster } from "../../lib/control-plane/survey.ts";
import { defineFault } from "../define-fault.ts";

const GROWTH = "etcdExcessiveDatabaseGrowth";
const { spec, isAsked } = answering("etcd-large", [
  "etcdDatabaseQuotaLowSpace",
  "etcdDatabaseHighFragmentationRatio",
  GROWTH,
]);

// Each threshold is at or a little below that of etcd's own alert.
const NEARLY_FULL = 0.9;
const LEAST_WASTE = 100 * 2 ** 20;
const HORIZON_MS = 4 * HOUR;
const WINDOW_MS = 30 * SECOND;

const isNearlyFull = ({ reading: { sizeBytes, quotaBytes } }: Reading) =>
  quotaBytes > 0 && sizeBytes > NEARLY_FULL * quotaBytes;
const isFragmented = ({ reading: { sizeBytes, inUseBytes, quotaBytes } }: Reading) =>
  inUseBytes < sizeBytes / 2 && sizeBytes - inUseBytes > Math.min(LEAST_WASTE, quotaBytes / 4 || LEAST_WASTE);

/** The file grows only once its free pages are used up, so the history between two compactions does not count. */
function* growthOf({ host, reading }: Reading): Inquiry<string | undefined> {
  const later = yield* need(again(etcdMember(host.server), WINDOW_MS));
  const grown = later.up ? later.sizeBytes - reading.sizeBytes : 0;
  const leftMs = ((reading.quotaBytes - reading.sizeBytes) / grown) * WINDOW_MS;
  if (grown <= 0 || leftMs > HORIZON_MS) return undefined;
  return `etcd's database grew by ${formatBytes(grown)} in ${formatDuration(WINDOW_MS)}, and at that rate is full in ${formatDuration(leftMs)}`;
}

export const etcdLarge = defineFault({
  ...spec,
  title: "etcd's database is fragmented, nearly full or growing fast",
  page: "control-plane",
  causes: {
    "etcd-nearly-full": { title: "etcd's database is close to its quota", risk: "approve" },
    "etcd-fragmented": { title: "Over half of etcd's database file is unused", risk: "approve" },
    "etcd-growing": { title: "etcd's database will be full within four hours", risk: "escalate" },
  },
  layer: "etcd",
  examines: ["cluster", "host"],
  detail: Shrinking,
  *diagnose(input): Inquiry<Verdict<Shrinking>> {
    const plane = yield* surveyPlane(input);
    const asked = isAsked(input);
    if (!asked && !plane.bare) return skipped("No alert is about the size of etcd's database");
    const members = yield* surveyEtcd(plane);
    const readings = readingsOf(members);
    const [subject, sizes] = [wholeCluster(input), readings.map(describeSize)];
    const full = readings.find(isNearlyFull);
    const large = full ?? readings.find(isFragmented);
    if (large) {
      const { detail, evidence } = yield* assessShrinking(plane, members);
      const { sizeBytes, inUseBytes, quotaBytes } = large.reading;
      const summary = full
        ? `etcd's database on ${large.host.name} fills ${Math.round((100 * sizeBytes) / quotaBytes)}% of its quota`
        : `Only ${Math.round((100 * inUseBytes) / sizeBytes)}% of etcd's database file on ${large.host.name} is in use`;
      return fault(full ? "etcd-nearly-full" : "etcd-fragmented", {
        subject,
        summary,
        evidence: [...sizes, ...evidence],
        detail,
      });
    }
    const [first] = readings;
    const watched = first && hasAlert(input, GROWTH);
    const summary = watched && (yield* growthOf(first));
    if (summary) return fault("etcd-growing", { subject, summary, evidence: sizes, detail: { members: [] } });
    const steady = watched ? `, and did not grow fast in ${formatDuration(WINDOW_MS)}` : "";
    return (
      gapIn(plane, members, asked ? "asked" : "symptom") ??
      (first
        ? healthy(`etcd's database has room and is not fragmented${steady}`, { evidence: sizes })
        : skipped("No etcd member answers"))
    );
  },
  plan: ({ cause, detail }, { distribution }) =>
    cause === "etcd-growing"
      ? {
          instructions: [
            "Find what writes so much, and stop it. In the API server's metrics, apiserver_storage_objects counts each kind of object, and apiserver_request_total counts the writes.",
          ],
          permanentFix: ["Give that namespace a ResourceQuota on the count of those objects."],
        }
      : shrink(detail, distribution, false),
  verify: provedSmaller,
});
