import { timeOf } from "../../../../shared/domain/facts/install.ts";
import { conditionOf, type Node } from "../../../../shared/domain/facts/nodes.ts";
import { pods } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, notApplicable, unsure, type Verdict } from "../../../../shared/domain/finding.ts";
import { type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import type { Context } from "../../../../shared/domain/playbook.ts";
import { listOf, plainLine, sentence } from "../../../../shared/domain/text.ts";
import { SECOND } from "../../../../shared/domain/time.ts";
import type { HostFiles } from "../../lib/install/calico-files.ts";
import { cniSituation } from "../../lib/install/situation.ts";
import { nameOf } from "../../lib/nodes.ts";
import { describePod } from "../../lib/pods.ts";
import type { CniChoice } from "../../lib/servers.ts";
import { ageOfCluster, judgeByDesign } from "./by-design.ts";
import type { Detail, Settings } from "./detail.ts";

function* judgeBundled(
  nodes: Node[],
  { distribution: { name: distribution, bundledCni }, cni }: Extract<CniChoice, { is: "bundled" }>,
  { cluster, now, settings }: Context<Settings>,
): Inquiry<Verdict<Detail>> {
  const job = bundledCni?.job?.(cni);
  const tries = job
    ? yield* readList(pods({ namespace: "kube-system", labelSelector: `job-name=${job}` }))
    : [];
  const [latest] = tries.toSorted(
    (a, b) => timeOf(b.metadata.creationTimestamp) - timeOf(a.metadata.creationTimestamp),
  );
  const state = latest
    ? `the pod of Job ${job} ${describePod(latest)}`
    : job
      ? `Job ${job} has no pod`
      : "it has written no CNI config";
  if (ageOfCluster(nodes, now) < settings.settle) {
    return unsure(`${distribution} is installing its bundled CNI, ${cni}: ${state}`, "Let it finish.", {
      lookAgainInMs: 15 * SECOND,
    });
  }
  return fault("bundled-cni-missing", {
    subject: job ? { kind: "Job", namespace: "kube-system", name: job } : { kind: "Cluster", name: cluster },
    summary: `${distribution} should have installed ${cni}, and has not: ${state}`,
    detail: { distribution, job },
  });
}

function noCni(waiting: Node[], hosts: HostFiles[], cluster: string): Verdict<Detail> {
  const said = waiting[0] && conditionOf(waiting[0], "Ready")?.message;
  const seen = hosts.filter(({ lack }) => !lack).map(({ host }) => host);
  const unseen = seen.length === 0 ? hosts[0]?.lack : undefined;
  return fault("no-cni", {
    subject: { kind: "Cluster", name: cluster },
    summary: "No CNI is installed or chosen, so the nodes stay NotReady",
    evidence: [
      sentence(`The kubelet on ${listOf(waiting.map(nameOf))} says: ${plainLine(said ?? "", 300)}`),
      "No CNI DaemonSet and none of Calico's CRDs exists.",
      "No node records that the cluster was started without a CNI on purpose, as RKE2 and k3s do.",
      ...(seen.length > 0 ? [`None of Calico's files is on ${listOf(seen)}.`] : []),
    ],
    warnings: unseen && [
      `An installer may have left files on the hosts, which were not seen. ${sentence(unseen.reason)}`,
    ],
    detail: {},
  });
}

export function* diagnose(context: Context<Settings>): Inquiry<Verdict<Detail> | Verdict<Detail>[]> {
  const situation = yield* cniSituation(context);
  if (situation.is === "networked") return healthy("No node waits for a network plugin");
  if (situation.is === "half-installed")
    return notApplicable(`Parts of ${situation.cni} are there, so its install is what counts`);
  if (situation.is === "arrived") {
    const { set } = situation;
    return notApplicable(
      `A CNI has come: ${set ? `DaemonSet ${set.metadata.name}` : "some nodes have its config"}`,
    );
  }

  const { choice, nodes, waiting, hosts } = situation;
  switch (choice.is) {
    case "none":
      return yield* judgeByDesign(nodes, choice, context);
    case "bundled":
      return yield* judgeBundled(nodes, choice, context);
    case "unrecorded":
      return noCni(waiting, hosts, context.cluster);
    case "unclear":
      return unsure(
        `No CNI runs, and whether one was chosen is unclear: ${choice.why}`,
        `Compare the CNI setting in ${choice.configFile} on every server.`,
      );
  }
}
