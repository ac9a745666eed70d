import { z } from "zod";
import { sendPing } from "../../shared/clients/commands/ping.ts";
import { absent } from "../../shared/domain/evidence.ts";
import {
  failedJobs,
  ipipExperiment,
  type PairResult,
  podPlacement,
  type TunnelPair,
} from "../../shared/domain/facts/ipip.ts";
import { Condition } from "../../shared/domain/facts/metadata.ts";
import { defineProbe } from "../worker/probe.ts";

/** Each may need a probe pod on one more node. */
const MOST_FOLLOW_UPS = 3;

const experiment = defineProbe(ipipExperiment, "experiment", (pairs, { nodes }) => {
  const answers = async ({ from, to }: TunnelPair) =>
    (await nodes.shell({ node: from.node }).run(sendPing(to.tunnelAddress))).answered;
  let followUps = 0;

  // A filter keeps its state for each pair of nodes, so pairs can be tested side by side.
  async function test(pair: TunnelPair): Promise<PairResult> {
    const first = await answers(pair);
    if (first || ++followUps > MOST_FOLLOW_UPS) return { ...pair, first };
    const back = await answers({ from: pair.to, to: pair.from });
    return { ...pair, first, followUp: { back, again: await answers(pair) } };
  }
  return Promise.all(pairs.map(test));
});

const Job = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string() }),
  status: z.object({ conditions: z.array(Condition).default([]) }).prefault({}),
});

export const ipipProbes = [
  experiment,
  defineProbe(podPlacement, "api", async (_, { cluster }) => {
    const {
      pods: allowed,
      namespace,
      image,
      imagePullSecrets,
      priorityClassName,
    } = cluster.config.nodeAccess;
    return { allowed, namespace, image, imagePullSecrets, priorityClassName };
  }),
  defineProbe(failedJobs, "api", async (_, { kube }) => {
    const jobs = await kube.list({ groups: ["batch"], plural: "jobs" }, Job);
    if (jobs === absent) return absent;
    const failures = jobs.flatMap(({ metadata, status: { conditions } }) =>
      conditions
        .filter(({ type, status }) => type === "Failed" && status === "True")
        .map(({ reason = "Failed", lastTransitionTime }) => ({
          ...metadata,
          reason,
          at: Date.parse(lastTransitionTime ?? "") || 0,
        })),
    );
    return failures.sort((a, b) => b.at - a.at).slice(0, 50);
  }),
];
