import { z } from "zod";
import { ipipExperiment, type TunnelPair } from "../../../../shared/domain/facts/ipip.ts";
import type { Fault } from "../../../../shared/domain/finding.ts";
import { attempt, type Inquiry, orElse } from "../../../../shared/domain/inquiry.ts";
import type { ProofContext } from "../../../../shared/domain/playbook.ts";
import { disproved, type Proof, proved, unproved } from "../../../../shared/domain/proof.ts";
import { listOf, sentence } from "../../../../shared/domain/text.ts";
import { formatDuration, SECOND } from "../../../../shared/domain/time.ts";
import { isStopped } from "../../lib/control.ts";
import { describeDead, podPaths } from "../../lib/pod-traffic.ts";
import type { Detail, Settings } from "./detail.ts";
import { findKeepalive, silentNodes } from "./keepalive.ts";
import { pathsOf, woke } from "./reading.ts";
import { arrow, firstPings, ipipMesh, type Mesh, nodesOf, sendersAmong, survivors } from "./tunnels.ts";

const Memo = z.object({ quietSince: z.number() });

/** The pairs that failed; or, with `andRing` or when their nodes are gone, a ring of present nodes too. */
export function pairsToRetest({ pairs }: Detail, mesh: Mesh, andRing = false): TunnelPair[] {
  const known = survivors(pairs, mesh);
  if (known.length > 0 && !andRing) return known;
  const ring = sendersAmong(mesh, nodesOf(known));
  return firstPings(ring, ring, known);
}

/** kubemend sends nothing for the idle time, and then the first ping must work. An attempt without a memo starts that time anew. */
export function* proveKeepalive(
  { detail }: Fault<Detail>,
  { now, memo, settings }: ProofContext<Settings>,
): Inquiry<Proof> {
  const [mesh, keepalive] = [yield* ipipMesh(), yield* findKeepalive()];
  if (!keepalive) return disproved("Someone has deleted the keepalive", { final: true });
  const silent = yield* silentNodes(keepalive, mesh);
  if (silent.length > 0) return unproved(`The keepalive has no ready pod on ${listOf(silent)} yet`);
  const pairs = pairsToRetest(detail, mesh);
  if (pairs.length === 0) return unproved("No two Ready nodes use the tunnel");

  const idle = formatDuration(settings.idle);
  const quietSince = Memo.safeParse(memo).data?.quietSince ?? now;
  const leftMs = quietSince + settings.idle - now;
  if (leftMs > 0) {
    const summary = `The keepalive runs on every node. kubemend now sends nothing for ${idle}, so that a pass is the keepalive's doing`;
    return unproved(summary, { retryInMs: leftMs, memo: { quietSince } });
  }

  // From here on a ping may have woken the tunnel, so only a new quiet period can follow.
  const experiment = yield* attempt(ipipExperiment(pairs));
  if (experiment.state !== "present") {
    return unproved(
      experiment.state === "failed"
        ? `${sentence(experiment.reason)} ${experiment.remedy}`
        : "The test gave no result",
      { retryInMs: 5 * SECOND },
    );
  }
  const paths = pathsOf(experiment.value);
  const [stalled, failed] = [experiment.value.filter(woke), experiment.value.filter(({ first }) => !first)];
  if (stalled.length > 0) {
    return disproved(
      `With the keepalive running, ${listOf(stalled.map(arrow))} still stalled after ${idle} of quiet`,
      { paths, final: true },
    );
  }
  if (failed.length > 0)
    return unproved(`${listOf(failed.map(arrow))} gets no answer now, for some other reason`, { paths });

  const works = `After ${idle} of quiet the first ping works for ${listOf(pairs.map(arrow))}`;
  const pods = yield* orElse(podPaths(nodesOf(pairs).slice(0, 3)), (lack) => lack);
  if ("reason" in pods) {
    const why = `${sentence(pods.reason)} ${pods.remedy}`;
    // Those first pings are the repair's own measure, and no policy for pods applies to them.
    return isStopped(pods)
      ? proved(works, { paths, evidence: [`Traffic between pods could not be tried. ${why}`] })
      : unproved(why, { paths });
  }
  const dead = describeDead(pods);
  if (dead)
    return unproved(`The tunnel stays awake, but pods get no answer: ${dead}`, {
      paths: [...paths, ...pods],
    });
  return proved(`${works}, and pods reach each other`, {
    paths: [...paths, ...pods],
  });
}
