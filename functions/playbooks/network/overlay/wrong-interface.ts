import { z } from "zod";
import { calicoNodeVariable, calicoRef } from "../../../../shared/domain/facts/calico.ts";
import { addressOf, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { ping } from "../../../../shared/domain/facts/pings.ts";
import { operatorSettings } from "../../../../shared/domain/facts/settings.ts";
import { type Container, type DaemonSet, daemonSetRef } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, type NoFault, notApplicable } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, readList } from "../../../../shared/domain/inquiry.ts";
import { definePlaybook } from "../../../../shared/domain/playbook.ts";
import { disproved } from "../../../../shared/domain/proof.ts";
import { setField } from "../../../../shared/domain/steps/objects.ts";
import { describeSubject } from "../../../../shared/domain/target.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { felixSetting } from "../../cni/felix-setting.ts";
import { subjectFor } from "../subjects.ts";
import { directionsOf, endsOf, isDead, noSymptom, pairsOf, scopeOf } from "../survey/pairs.ts";
import { pairsConnect } from "../survey/proofs.ts";
import { nameOf, ruledOutEarly, survey } from "../survey/survey.ts";
import { ABOVE_THE_OVERLAY } from "./drift.ts";
import { type Cni, findCni, flannelContainer, publishedAddress } from "./records.ts";
import {
  byHand,
  changeAt,
  planChange,
  rolloutTimeMs,
  SourceChange,
  unfinishedRollout,
} from "./source-change.ts";

const Detail = z.object({
  nodes: z.array(z.string()),
  pairs: z.array(z.tuple([z.string(), z.string()])),
  change: SourceChange,
  /** Other nodes whose published address would change too. */
  alsoMoves: z.array(z.string()),
});

const FROM_NODE_ADDRESS = "kubernetes-internal-ip";
const FIRST_MINOR_WITH_IT = 22;

const publishesAnother = (cni: Cni, node: Node) =>
  ![undefined, addressOf(node)].includes(publishedAddress(cni, node));

function* publishOwnAddresses(tried: Node[]): Inquiry<NoFault | undefined> {
  const cni = yield* findCni();
  if (!cni || tried.some((node) => publishesAnother(cni, node))) return undefined;
  return healthy("No node publishes an address other than its own", { about: tried.map(nameOf) });
}

/** A mere difference is legal: some clusters keep a network for pod traffic. */
function* strandedAddress(from: string, node: Node | undefined, cni: Cni) {
  const [published, internal] = node ? [publishedAddress(cni, node), addressOf(node)] : [];
  if (!node || !published || !internal || published === internal) return [];
  const reach = (to: string) => need(ping({ from: { node: from }, to }));
  const [toPublished, toInternal] = yield* all([reach(published), reach(internal)]);
  return !toPublished.answered && toInternal.answered
    ? [{ from, node: nameOf(node), published, internal }]
    : [];
}

function inVariable(
  set: DaemonSet,
  container: Container,
  name: string,
  to: Record<string, z.core.util.JSONType>,
  setting: string,
) {
  const object = daemonSetRef(set);
  const old = container.env.findLast((variable) => variable.name === name);
  if (old && old.value === undefined)
    return byHand(`${name} of ${object.name} comes from elsewhere. Make it ${setting} there.`);
  const path = ["spec", "template", "spec", "containers", { name: container.name }, "env", { name }];
  const from = old?.value === undefined ? null : { name, value: old.value };
  const summary = `Set ${name} to ${setting} on ${describeSubject(object)}`;
  const steps = [{ ...setField({ object, path, from, to: { name, ...to } }), summary }];
  return changeAt(object, set.metadata, { setting: `${name} set to ${setting}`, steps, set });
}

function* inCalico(set: DaemonSet, wrong: Node[]): Inquiry<SourceChange> {
  const versions = (yield* felixSetting("VXLANEnabled")).map(({ version }) => version?.minor ?? 0);
  if (versions.some((minor) => minor < FIRST_MINOR_WITH_IT)) {
    return byHand(
      `Set IP_AUTODETECTION_METHOD on ${set.metadata.name} to cidr=, followed by the subnet of ${listOf(wrong.flatMap((node) => addressOf(node) ?? []))}.`,
    );
  }
  if (set.metadata.ownerReferences.some(({ kind }) => kind === "Installation")) {
    const installation = yield* need(operatorSettings());
    const [object, field] = [calicoRef("Installation", installation), "nodeAddressAutodetectionV4"] as const;
    const from = installation.spec.calicoNetwork[field] ?? null;
    const steps = [
      setField({
        object,
        path: ["spec", "calicoNetwork", field],
        from,
        to: { kubernetes: "NodeInternalIP" },
      }),
    ];
    return changeAt(object, installation.metadata, {
      setting: `spec.calicoNetwork.${field}: { kubernetes: NodeInternalIP }`,
      steps,
      set,
    });
  }
  const container = set.spec.template.spec.containers.find(({ name }) => name === "calico-node");
  if (
    !container ||
    calicoNodeVariable(set, "IP") !== "autodetect" ||
    calicoNodeVariable(set, "IP_AUTODETECTION_METHOD") === FROM_NODE_ADDRESS
  ) {
    return byHand(
      `Set IP=autodetect and IP_AUTODETECTION_METHOD=${FROM_NODE_ADDRESS} on ${set.metadata.name}, and restart its pods on ${listOf(wrong.map(nameOf))}.`,
    );
  }
  return inVariable(
    set,
    container,
    "IP_AUTODETECTION_METHOD",
    { value: FROM_NODE_ADDRESS },
    FROM_NODE_ADDRESS,
  );
}

/** Flannel reads each flag from a variable too, and `--iface` takes an address. A flag or an annotation wins over that. */
function inFlannel({ set }: Cni, wrong: Node[]): SourceChange {
  const container = set && flannelContainer(set);
  if (!set || !container)
    return byHand(
      "Set flannel-iface in /etc/rancher/k3s/config.yaml to the NIC with the node's address, and restart k3s.",
    );
  const pinned = wrong
    .flatMap(({ metadata }) => Object.keys(metadata.annotations))
    .find((key) => /flannel.*\/(public-ip-overwrite|node-public-ip)$/.test(key));
  const flag = [...container.command, ...container.args].find((word) => /^--?iface/.test(word));
  if (pinned ?? flag)
    return byHand(
      `Correct ${pinned ?? flag}, which chooses the address, and restart the pods of ${set.metadata.name}.`,
    );
  const hostIp = { valueFrom: { fieldRef: { apiVersion: "v1", fieldPath: "status.hostIP" } } };
  return inVariable(set, container, "FLANNELD_IFACE", hostIp, "the pod's status.hostIP");
}

export const wrongInterface = definePlaybook({
  name: "wrong-interface",
  title: "The CNI publishes a node address that its peers cannot reach",
  layer: "overlay",
  explains: [...ABOVE_THE_OVERLAY, "bgp-down", "tunnel-device-drift", "tunnel-peer-drift", "tunnel-blocked"],
  settings: z.strictObject({}),
  detail: Detail,
  *diagnose(scene) {
    const clear = yield* ruledOutEarly(scene, publishOwnAddresses);
    if (clear) return clear;
    const found = yield* survey(scene);
    const dead = pairsOf(found).filter(isDead);
    if (dead.length === 0) return noSymptom(found, "No pair of nodes has lost all pod traffic");
    const cni = yield* findCni();
    if (!cni) return notApplicable("The CNI is not Calico, Canal or Flannel");
    const named = (name: string) => found.nodes.find((node) => nameOf(node) === name);
    const stranded = (yield* all(
      dead.flatMap(directionsOf).map(({ from, to }) => strandedAddress(from, named(to), cni)),
    )).flat();
    const wrong = found.nodes.filter((node) => stranded.some((one) => one.node === nameOf(node)));
    if (wrong.length === 0)
      return healthy("No node publishes an address that is worse than its own", { about: endsOf(dead) });

    const names = wrong.map(nameOf);
    const change = cni.name === "Calico" && cni.set ? yield* inCalico(cni.set, wrong) : inFlannel(cni, wrong);
    const alsoMoves = (yield* readList(nodes()))
      .filter((node) => !names.includes(nameOf(node)) && publishesAnother(cni, node))
      .map(nameOf);
    const pairs = dead
      .filter(({ ends }) => ends.some((node) => names.includes(node)))
      .map(({ ends }) => ends);
    return fault("wrong-interface", {
      ...scopeOf(found, ...names),
      subject: change.object ?? subjectFor(scene, found.nodes, names),
      summary: `${cni.name} has picked the wrong interface on ${listOf(names)}: peers cannot reach ${listOf([...new Set(stranded.map(({ published }) => published))])}`,
      evidence: stranded.map(
        ({ from, node, published, internal }) =>
          `${from} reaches ${node} at ${internal}, and not at ${published}, which it publishes.`,
      ),
      detail: { nodes: names, pairs, change, alsoMoves },
    });
  },
  plan: ({ detail: { change, alsoMoves } }) =>
    planChange(
      change,
      "Name the interface where the CNI is installed: Kubespray's calico_ip_auto_method or flannel_interface, or flannel.iface in RKE2's Canal chart.",
      alsoMoves.length > 0
        ? [`The pod traffic of ${listOf(alsoMoves)} moves to the node's own address too.`]
        : [],
    ),
  *verify({ detail }) {
    const rollout = yield* unfinishedRollout();
    if (rollout) return rollout;
    const cni = yield* findCni();
    const stale = (yield* readList(nodes())).find(
      (node) => cni && detail.nodes.includes(nameOf(node)) && publishedAddress(cni, node) !== addressOf(node),
    );
    return stale
      ? disproved(`${nameOf(stale)} still publishes another address than its own`)
      : yield* pairsConnect(detail.pairs);
  },
  proofTimeMs: ({ detail }) => rolloutTimeMs(detail.change),
});
