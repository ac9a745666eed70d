import { z } from "zod";
import { code } from "../../../../shared/domain/advice.ts";
import { changedAt, timeOf } from "../../../../shared/domain/facts/install.ts";
import { conditionOf, type Node, nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import { type DaemonSet, daemonSetRef } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, notApplicable, unsure, type Verdict } from "../../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import type { Context } from "../../../../shared/domain/playbook.ts";
import { listOf, plainLine, sentence } from "../../../../shared/domain/text.ts";
import { Duration, SECOND } from "../../../../shared/domain/time.ts";
import { cniSituation } from "../../lib/install/situation.ts";
import { nameOf } from "../../lib/nodes.ts";
import { advancedAt, agentsOf, describePod, failedCreate } from "../../lib/pods.ts";
import { defineFault } from "../define-fault.ts";

const Settings = z.strictObject({
  settle: Duration.prefault("2m").describe(
    "How long a CNI may stand still on a node before it counts as failing there",
  ),
});
type Settings = z.infer<typeof Settings>;

const Detail = z.object({ command: z.string() });
type Detail = z.infer<typeof Detail>;

function* stateOn(waiting: Node[], set: DaemonSet | undefined, now: number) {
  const agents = set && (yield* agentsOf(set));
  const refusal = agents && failedCreate(agents);
  return waiting.map((node) => {
    const name = nameOf(node);
    const pod = agents?.pods.get(name);
    const since = Math.max(
      timeOf(node.metadata.creationTimestamp),
      timeOf(conditionOf(node, "Ready")?.lastTransitionTime),
    );
    const moved = Math.max(
      since,
      set ? changedAt(set.metadata) : 0,
      pod ? advancedAt(pod, agents?.events ?? [], now) : 0,
    );
    const noPod = set
      ? `it has no pod of ${set.metadata.name}${refusal ? ` (${plainLine(refusal.message, 200)})` : ""}`
      : "it lacks the CNI config that other nodes have";
    return {
      node,
      name,
      pod,
      stillMs: now - moved,
      why: pod ? `${pod.metadata.name} ${describePod(pod)}` : noPod,
    };
  });
}

function* diagnose(context: Context<Settings>): Inquiry<Verdict<Detail>> {
  const situation = yield* cniSituation(context);
  if (situation.is === "networked") return healthy("Every kubelet has found a CNI config");
  if (situation.is !== "arrived") return notApplicable("No CNI is fully installed");

  const { set, waiting, nodes } = situation;
  const cni = set?.metadata.name ?? "The CNI";
  const states = yield* stateOn(waiting, set, context.now);
  const stalled = states.filter(({ stillMs }) => stillMs >= context.settings.settle);
  const shown = stalled.length > 0 ? stalled : states;
  const names = shown.map(({ name }) => name);
  const notes = {
    about: shown.length < nodes.length ? names : undefined,
    evidence: shown.slice(0, 3).map(({ name, why }) => sentence(`On ${name}, ${why}`)),
  };
  const [first] = stalled;
  if (!first)
    return unsure(`${cni} is installing on ${listOf(names)}`, "Let it finish.", {
      ...notes,
      lookAgainInMs: 15 * SECOND,
    });

  const look = first.pod ? `pod ${first.pod.metadata.name}` : `daemonset ${cni}`;
  return fault("cni-not-starting", {
    ...notes,
    subject: set ? daemonSetRef(set) : nodeRef(first.node),
    summary: `${cni} does not start on ${listOf(names)}: ${first.why}`,
    detail: {
      command: set
        ? `kubectl -n ${set.metadata.namespace} describe ${look}`
        : `ls /etc/cni/net.d   # on ${first.name}`,
    },
  });
}

export const cniAgent = defineFault({
  name: "cni-agent",
  title: "A CNI is installed, but has not come up on some nodes",
  page: "network",
  alerts: ["NodeNeverBecameReady", "KubeDaemonSetRolloutStuck"],
  causes: {
    "cni-not-starting": {
      title: "A CNI is installed, but its agent does not start on some nodes",
      risk: "escalate",
    },
  },
  layer: "cni",
  // Not "services": an agent reaches the API through its Service, so a dead kube-proxy may be the cause.
  explains: ["host", "overlay", "dns", "symptom"],
  settings: Settings,
  detail: Detail,
  diagnose,
  plan: ({ detail }) => ({
    instructions: ["See what holds it back:", code(detail.command)],
    permanentFix: [
      "Mend that in the CNI's own manifest or Helm values. For an image, check the registry mirror and pull secrets.",
    ],
  }),
});
