import { z } from "zod";
import { type CniConfig, cniConfigs } from "../../../../shared/domain/facts/cni-state.ts";
import { nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import { probePod } from "../../../../shared/domain/facts/traffic.ts";
import { type DaemonSet, daemonSets } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { forEach, layersAbove } from "../../../../shared/domain/playbook.ts";
import { disproved } from "../../../../shared/domain/proof.ts";
import { setFilesAside } from "../../../../shared/domain/steps/host-network.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { CNI_PLUGINS, findCni } from "../../cni/index.ts";
import type { Cni } from "../../lib/adapters.ts";
import { cannotLook } from "../../lib/gaps.ts";
import { isDead, pairsOf, scopeOf } from "../../lib/network/pairs.ts";
import { nodeConnects } from "../../lib/network/proofs.ts";
import { configFolder, isForeign } from "../../lib/network/running-cni.ts";
import { NO_WAITING_POD, newPodStarts, quoted, sandboxErrors } from "../../lib/network/sandbox-errors.ts";
import { type Survey, survey } from "../../lib/network/survey.ts";
import { nameOf, workingNodes } from "../../lib/nodes.ts";
import { defineFault } from "../define-fault.ts";

/** The CNIs that write a config whose first plugin has this type. */
const writersOf = (type = "") => CNI_PLUGINS.filter(({ pluginTypes }) => pluginTypes.includes(type));

const Detail = z.object({
  node: z.string(),
  folder: z.string(),
  files: z.array(z.object({ name: z.string(), sha256: z.string() })),
});
type Detail = z.infer<typeof Detail>;

function isCurrent({ type = "" }: CniConfig, sets: DaemonSet[], cni: Cni | undefined): boolean {
  if (cni?.pluginTypes.includes(type)) return true;
  const running = sets.filter(({ status }) => status.desiredNumberScheduled > 0);
  const writers = writersOf(type);
  // A loose match errs towards leaving the file alone.
  const mayHaveWritten = (name: string) =>
    (type !== "" && name.includes(type)) ||
    writers.some(({ agent, inAlerts }) => agent.test(name) || inAlerts.test(name));
  return running.some(({ metadata }) => mayHaveWritten(metadata.name));
}

/** Some CNIs give out other ranges by design, so a peer's pod must be within its own, and none may reach this node's. */
function* isAloneAstray(surveyed: Survey, name: string): Inquiry<boolean> {
  const pairs = pairsOf(surveyed).filter(({ ends }) => ends.includes(name));
  if (pairs.length === 0 || !pairs.every(isDead)) return false;
  const foreign = surveyed.nodes.flatMap((peer) => {
    const pod = surveyed.pods.get(nameOf(peer));
    return pod ? [isForeign(peer, pod.address)] : [];
  });
  return (yield* all(foreign)).includes(false);
}

const failingPlugin = (message: string) => /(?:find plugin |plugin type=)\\?"([\w.-]+)/.exec(message)?.[1];

export const leftoverCniConfig = defineFault({
  name: "leftover-cni-config",
  title: "Another CNI's config comes before that of the one that runs",
  page: "network",
  raises: ["PodsWaitForNetwork", "KubeContainerWaiting", "KubePodNotReady"],
  risk: "approve",
  causes: {
    "wrong-pod-range": { title: "A node's pods get addresses from the wrong range", risk: "escalate" },
  },
  layer: "cni",
  explains: ["pods-cannot-start", ...layersAbove("cni")],
  detail: Detail,
  *diagnose(input) {
    const { refused, started } = yield* sandboxErrors(input);
    const names = [...started, ...refused.map(({ node }) => nameOf(node))];
    if (names.length === 0) return skipped(NO_WAITING_POD);
    const nodes = yield* workingNodes(names);

    const verdicts = yield* forEach(names, function* (name): Inquiry<Verdict<Detail>> {
      const [node, error] = [
        nodes.find((one) => nameOf(one) === name),
        refused.find((one) => nameOf(one.node) === name),
      ];
      const plugin = error && failingPlugin(error.message);
      const address = error ? undefined : (yield* need(probePod({ node: name }))).address;
      const foreign = node && address ? yield* orElse(isForeign(node, address), (lack) => lack) : false;
      if (typeof foreign === "object") return cannotLook(foreign.reason, foreign.remedy);
      const inOrder = healthy("New pods are set up by the cluster's own CNI");
      if (!foreign && !plugin) return inOrder;

      const [sets, cni] = yield* all([readList(daemonSets()), findCni()]);
      const strange = plugin && !isCurrent({ file: "", sha256: "", type: plugin }, sets, cni);
      if (!node || !(foreign || strange)) return inOrder;

      const folder = yield* configFolder(name);
      const configs = yield* readList(cniConfigs({ node: name, folder }));
      const current = configs.find((config) => isCurrent(config, sets, cni));
      const stale = current ? configs.slice(0, configs.indexOf(current)) : [];
      const [first] = stale;
      if (foreign && current && !first && (yield* isAloneAstray(yield* survey(input), name)))
        return fault("wrong-pod-range", {
          ...scopeOf(yield* survey(input), name),
          subject: nodeRef(node),
          summary: `New pods on ${name} get addresses such as ${address}, outside the range that the other nodes route to it`,
          evidence: [`${folder}/${current.file} sets them up, and their traffic fails.`],
          detail: { node: name, folder, files: [] },
        });
      // A plugin that works and that nothing here knows may be a provider's own.
      if (!current || !first || !(strange ? first.type === plugin : writersOf(first.type).length > 0))
        return inOrder;
      return fault("leftover-cni-config", {
        ...scopeOf(yield* survey(input), name),
        subject: nodeRef(node),
        summary: `${folder}/${first.file} on ${name} is left from another CNI, and comes before ${current.file}`,
        evidence: [
          error
            ? quoted(error)
            : `A new pod on ${name} got ${address}, which is outside that node's pod ranges.`,
          ...stale.map(
            ({ file, type }) =>
              `${file} names the plugin ${type ?? "of no readable type"}, which no DaemonSet installs.`,
          ),
        ],
        detail: { node: name, folder, files: stale.map(({ file, sha256 }) => ({ name: file, sha256 })) },
      });
    });
    const others = verdicts.filter(({ verdict }) => verdict !== "healthy");
    return others.length > 0
      ? others
      : healthy("New pods are set up by the cluster's own CNI", { about: names });
  },
  plan: ({ cause, detail }) =>
    cause === "wrong-pod-range"
      ? {
          instructions: [
            `On ${detail.node}, correct the range in ${detail.folder}, or restart the CNI's agent, which writes it. Then delete the pods' bridge, if it still has the old address, and recreate the node's pods.`,
          ],
          permanentFix: ["Reset a node's network, or reboot it, whenever it gets a new pod range."],
        }
      : {
          steps: [setFilesAside(detail)],
          cautions: [
            `Pods that ${listOf(detail.files.map(({ name }) => name))} set up keep their addresses until they are recreated.`,
          ],
          permanentFix: [
            `Remove the old CNI's files from ${detail.folder} in the node image, and whenever the CNI is changed.`,
          ],
        },
  *verify({ detail: { node } }, input) {
    const { address, ...start } = yield* newPodStarts(node);
    const [self] = yield* workingNodes([node]);
    if (!address || !self) return start;
    if (yield* isForeign(self, address))
      return disproved(`A new pod on ${node} still gets a foreign address, ${address}`, { newPods: true });
    const peers = (yield* workingNodes(input.nodes)).map(nameOf).filter((peer) => peer !== node);
    const traffic = peers.length > 0 ? yield* nodeConnects(node, peers) : start;
    // The peers may have the same file, and then no pod to answer.
    return traffic.result === "unknown" ? start : { ...traffic, evidence: [`${start.summary}.`] };
  },
});
