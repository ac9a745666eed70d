import { z } from "zod";
import { nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import { podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, type Verdict } from "../../../../shared/domain/finding.ts";
import { type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import { type Context, definePlaybook } from "../../../../shared/domain/playbook.ts";
import { disproved } from "../../../../shared/domain/proof.ts";
import { setFilesAside } from "../../../../shared/domain/steps/host-network.ts";
import { count, listOf } from "../../../../shared/domain/text.ts";
import { kubectl } from "../restart.ts";
import { readingAfter } from "../survey/legs.ts";
import { nameOf } from "../survey/survey.ts";
import { CALICO_FULL, calicoUsage, hostLocalOn, IpamSettings, NO_ADDRESS } from "./ipam.ts";
import { forRefusals, newPodStarts, quoted, type Refusal } from "./refusals.ts";

/** So that the plan stays readable and its command short. The next diagnosis finds the rest. */
const MOST_FILES = 256;

const Detail = z.object({
  node: z.string(),
  /** Absent for Calico's own IPAM. */
  leases: z
    .object({ folder: z.string(), files: z.array(z.object({ name: z.string(), sha256: z.string() })) })
    .optional(),
});
type Detail = z.infer<typeof Detail>;
type Settings = z.infer<typeof IpamSettings>;

function* inHostLocal(refusal: Refusal, { settle, grace }: Settings): Inquiry<Verdict<Detail>> {
  const node = nameOf(refusal.node);
  const none = healthy(`Every pod address on ${node} has an owner`);
  const first = (yield* hostLocalOn(node))?.unowned.filter(({ ageMs }) => ageMs >= grace) ?? [];
  const second = first.length > 0 ? yield* hostLocalOn(node, readingAfter(settle)) : undefined;
  const leaked = first.filter(({ address, sha256 }) =>
    second?.unowned.some((lease) => lease.address === address && lease.sha256 === sha256),
  );
  if (!second || leaked.length === 0) return none;

  const files = leaked.slice(0, MOST_FILES).map(({ address, sha256 }) => ({ name: address, sha256 }));
  return fault("ipam-leaked", {
    subject: nodeRef(refusal.node),
    summary: `${leaked.length} of the ${second.leases.length} pod addresses of ${node} are held for pods that are gone`,
    evidence: [
      quoted(refusal),
      `At two readings, no pod ${second.askedRuntime ? "or sandbox " : ""}had the addresses of these files in ${second.folder}.`,
    ],
    warnings: second.askedRuntime
      ? []
      : [`crictl could not be run on ${node}, so a sandbox that the API does not know would go unseen.`],
    detail: { node, leases: { folder: second.folder, files } },
  });
}

function* inCalico(refusal: Refusal, { cluster, settings }: Context<Settings>): Inquiry<Verdict<Detail>> {
  const first = (yield* calicoUsage()).orphans;
  const second = first.length > 0 ? yield* calicoUsage(readingAfter(settings.settle)) : undefined;
  const leaked = second?.orphans.filter((owner) => first.includes(owner)) ?? [];
  if (!second || leaked.length === 0) return healthy("Every address in Calico's blocks has an owner");
  return fault("ipam-leaked", {
    subject: { kind: "Cluster", name: cluster },
    summary: `Calico holds ${count(leaked.length, "address", "addresses")} for pods or nodes that are gone`,
    evidence: [
      quoted(refusal),
      `${second.used} of ${second.capacity} addresses are allocated.`,
      `Gone: ${listOf(leaked)}.`,
    ],
    detail: { node: nameOf(refusal.node) },
  });
}

export const ipamLeaked = definePlaybook({
  name: "ipam-leaked",
  title: "Pod addresses are held for pods that are gone",
  layer: "cni",
  explains: ["symptom"],
  settings: IpamSettings,
  detail: Detail,
  diagnose: (context) =>
    forRefusals(context, { cause: "ipam-leaked", words: NO_ADDRESS }, (refusal) =>
      CALICO_FULL.test(refusal.message) ? inCalico(refusal, context) : inHostLocal(refusal, context.settings),
    ),
  plan: ({ detail: { node, leases } }) =>
    leases
      ? {
          steps: [setFilesAside({ node, ...leases })],
          risk: "approve",
          cautions: ["An undo restores only the files whose address is still free."],
          permanentFix: `Find what loses sandboxes on ${node} without telling the CNI, such as a crash or a reset of the runtime.`,
        }
      : {
          instructions: [
            "calico-kube-controllers frees such addresses after 15 minutes. Check that it runs:",
            kubectl("get", "pods", "-A", "-l", "k8s-app=calico-kube-controllers"),
            "To free them now, without editing a block:",
            "calicoctl datastore migrate lock && calicoctl ipam check -o report.json && calicoctl ipam release --from-report report.json; calicoctl datastore migrate unlock",
          ],
          permanentFix: "Keep calico-kube-controllers running.",
        },
  *verify({ detail: { node } }) {
    const start = yield* newPodStarts(node);
    if (start.result !== "passed") return start;
    const held = (yield* readList(podsOn(node))).flatMap(({ spec, status }) =>
      status.phase === "Running" && !spec.hostNetwork ? (status.podIP ?? []) : [],
    );
    const doubled = held.find((address, index) => held.indexOf(address) !== index);
    return doubled ? disproved(`Two pods on ${node} have ${doubled}`) : start;
  },
});
