import { z } from "zod";
import { apiVersion } from "../../../../shared/domain/facts/control-plane.ts";
import { nodes } from "../../../../shared/domain/facts/nodes.ts";
import { daemonSets } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { answering, ifKnown, surveyPlane, wholeCluster } from "../../lib/control-plane/survey.ts";
import { defineFault } from "../define-fault.ts";

const { spec, isAsked } = answering("version-skew", ["KubeVersionMismatch"]);

const PARTS = /^kube-(apiserver|controller-manager|scheduler|proxy)$/;

interface Running {
  part: string;
  where: string;
  minor: number;
}

function running(part: string, where: string, version: string | undefined): Running[] {
  const minor = /(?:^|:)v1\.(\d+)\./.exec(version ?? "")?.[1];
  return minor ? [{ part, where, minor: Number(minor) }] : [];
}

/** How many minor versions a part may be behind an API server, by Kubernetes' skew policy. None may be ahead of one. */
const mayLag = ({ part, minor }: Running) =>
  part === "kubelet" || part === "kube-proxy" ? (minor < 25 ? 2 : 3) : 1;

export const versionSkew = defineFault({
  ...spec,
  title: "A part's version is further from the API server's than Kubernetes supports",
  page: "control-plane",
  risk: "escalate",
  causes: {
    "versions-differ": { title: "An upgrade is unfinished, within the supported skew", risk: "escalate" },
  },
  layer: "control-plane",
  detail: z.null(),
  *diagnose(input): Inquiry<Verdict<null>> {
    const { health, pods = [] } = yield* surveyPlane(input);
    const parts = [
      ...pods.flatMap(({ metadata: { labels }, spec }) =>
        labels.component && PARTS.test(labels.component)
          ? running(labels.component, spec.nodeName ?? "", spec.containers[0]?.image)
          : [],
      ),
      ...((yield* ifKnown(daemonSets())) ?? []).flatMap(({ metadata, spec }) =>
        metadata.name === "kube-proxy"
          ? running("kube-proxy", "every node", spec.template.spec.containers[0]?.image)
          : [],
      ),
      ...((yield* ifKnown(nodes())) ?? []).flatMap(({ metadata, status }) =>
        // A virtual node has no kubelet, and reports the version that its provider was built with.
        metadata.labels.type === "virtual-kubelet"
          ? []
          : running("kubelet", metadata.name, status.nodeInfo.kubeletVersion),
      ),
    ];
    if (!parts.some(({ part }) => part === "kube-apiserver") && (input.thorough || isAsked(input)))
      parts.push(...running("kube-apiserver", health?.endpoint ?? "", yield* ifKnown(apiVersion())));
    const servers = parts.filter(({ part }) => part === "kube-apiserver").map(({ minor }) => minor);
    if (servers.length === 0) return skipped("The API server's version is not known");

    const [oldest, newest] = [Math.min(...servers), Math.max(...servers)];
    const describe = (some: Running[]) =>
      [...new Set(some.map(({ part, minor }) => `${part} 1.${minor}`))].map(
        (what) =>
          `${what} on ${listOf(some.filter(({ part, minor }) => `${part} 1.${minor}` === what).map(({ where }) => where))}`,
      );
    const found = { subject: wholeCluster(input), evidence: describe(parts), detail: null };
    const beyond = parts.filter(
      (one) => newest - one.minor > mayLag(one) || (one.part !== "kube-apiserver" && one.minor > oldest),
    );
    const api = oldest === newest ? `1.${newest}` : `1.${oldest} to 1.${newest}`;
    if (beyond.length > 0)
      return fault("version-skew", {
        ...found,
        summary: `An API server of ${api} does not support ${listOf(describe(beyond))}`,
      });
    const behind = parts.filter(({ minor }) => minor !== newest);
    if (behind.length > 0 && isAsked(input))
      return fault("versions-differ", {
        ...found,
        summary: `The upgrade to 1.${newest} has yet to reach ${listOf(describe(behind))}`,
      });
    return healthy(`Every part's version is supported by an API server of ${api}`, {
      lookedFor: behind.length > 0 ? ["version-skew"] : undefined,
    });
  },
  plan: () => ({
    instructions: [
      "Upgrade one minor version at a time: first the API servers, then the controller managers and schedulers, and the kubelets and kube-proxy last. Downgrade a kubelet that is ahead of the API server.",
    ],
    permanentFix: [
      "Hold the kubelet's package at its version, and finish each upgrade on every node before the next.",
    ],
  }),
});
