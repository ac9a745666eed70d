import { z } from "zod";
import { absent } from "../../../../shared/domain/evidence.ts";
import { calicoRef } from "../../../../shared/domain/facts/calico.ts";
import { addressOf } from "../../../../shared/domain/facts/nodes.ts";
import { configMapKey, operatorSettings } from "../../../../shared/domain/facts/settings.ts";
import { largestPacket } from "../../../../shared/domain/facts/traffic.ts";
import { type DaemonSet, daemonSetRef } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, read } from "../../../../shared/domain/inquiry.ts";
import { definePlaybook } from "../../../../shared/domain/playbook.ts";
import { disproved } from "../../../../shared/domain/proof.ts";
import { setField } from "../../../../shared/domain/steps/objects.ts";
import { configMapRef, rollPods } from "../rollout.ts";
import { subjectFor } from "../subjects.ts";
import { allFail, allWork, SMALL_PATHS } from "../survey/legs.ts";
import { nicHolding } from "../survey/node-paths.ts";
import { blamed, describePairs, endsOf, noSymptom, type Pair, pairsOf, scopeOf } from "../survey/pairs.ts";
import { pairsConnect } from "../survey/proofs.ts";
import { nameOf, type Survey, survey, surveyOf } from "../survey/survey.ts";
import { ABOVE_THE_OVERLAY } from "./drift.ts";
import { findCni } from "./records.ts";
import {
  byHand,
  changeAt,
  planChange,
  rolloutTimeMs,
  SourceChange,
  unfinishedRollout,
} from "./source-change.ts";
import { deviceTowards, overheadOf } from "./tunnel-route.ts";

/** Less than this is a broken link rather than a tunnel or a VPN, and too little for IPv6. */
const LEAST_SENSIBLE_MTU = 1280;

const Detail = z.object({
  mtu: z.number(),
  change: SourceChange,
  pairs: z.array(z.tuple([z.string(), z.string()])),
});

const onlySmallPass = ({ legs }: Pair) =>
  allWork(legs, ...SMALL_PATHS) &&
  allFail(legs, "pod ICMP, full size") &&
  (allFail(legs, "pod TCP, full size") || allFail(legs, "pod UDP, full size"));

function* measure({ ends: [from, to] }: Pair, { pods, nodes }: Survey) {
  const [own, peer] = [pods.get(from), pods.get(to)];
  const [ownAddress, peerAddress] = [from, to].map(
    (name) => nodes.filter((node) => nameOf(node) === name).map(addressOf)[0],
  );
  if (!own || !peer || !peerAddress) return [];
  const [link, nic] = yield* all([deviceTowards(from, peer.address), nicHolding(from, ownAddress)]);
  const [betweenPods, betweenNodes] = yield* all([
    read(largestPacket({ node: from, side: "pod", address: peer.address, most: own.mtu })),
    read(largestPacket({ node: from, side: "host", address: peerAddress, most: nic?.mtu ?? 1500 })),
  ]);
  if (betweenPods === absent || betweenPods >= own.mtu) return [];
  const overhead = overheadOf(link);
  const room = betweenNodes === absent ? betweenPods : Math.min(betweenPods, betweenNodes - overhead);
  const underlay =
    betweenNodes === absent
      ? ""
      : `, and ${betweenNodes} between the nodes, of which the tunnel takes ${overhead}`;
  const evidence = `${from} ↔ ${to}: pods have MTU ${own.mtu}. At most ${betweenPods} bytes pass between them${underlay}.`;
  return [{ room, podMtu: own.mtu, evidence }];
}

function* inCalicoConfig(set: DaemonSet, mtu: number): Inquiry<SourceChange> {
  const { containers, initContainers } = set.spec.template.spec;
  const variables = [...initContainers, ...containers]
    .flatMap(({ env }) => env)
    .filter(({ name }) => /^(CNI_|FELIX_\w+)MTU$/.test(name));
  const source = variables[0]?.valueFrom?.configMapKeyRef;
  const oneSource = variables.every(
    ({ valueFrom }) =>
      valueFrom?.configMapKeyRef?.name === source?.name && valueFrom?.configMapKeyRef?.key === source?.key,
  );
  if (!source || !oneSource) {
    return byHand(
      `Set "mtu": ${mtu} in Calico's CNI config, and FELIX_VXLANMTU and FELIX_IPINIPMTU to ${mtu} on ${set.metadata.name}.`,
    );
  }
  const { name, key } = source;
  const { metadata, value = null } = yield* need(
    configMapKey({ namespace: set.metadata.namespace ?? "", name, key }),
  );
  const object = configMapRef(metadata);
  const steps = [
    setField({ object, path: ["data", key], from: value, to: String(mtu) }),
    rollPods(daemonSetRef(set), set),
  ];
  return changeAt(object, metadata, { setting: `${key}: "${mtu}"`, steps, set });
}

function* lowerTo(mtu: number): Inquiry<SourceChange> {
  if (mtu < LEAST_SENSIBLE_MTU)
    return byHand(`Only ${mtu} bytes fit, which is too little to set. Mend the network between the nodes.`);
  const cni = yield* findCni();
  if (!cni) return byHand(`Lower the MTU of the pod network to ${mtu}, in the settings of its CNI.`);
  if (cni.name !== "Calico" || !cni.set) {
    return byHand(
      `${cni.name} takes its MTU from the NIC when it starts. Lower the NICs' MTU to what the network carries, so that pods get ${mtu}, and restart its pods.`,
    );
  }
  if (!cni.set.metadata.ownerReferences.some(({ kind }) => kind === "Installation"))
    return yield* inCalicoConfig(cni.set, mtu);
  const installation = yield* need(operatorSettings());
  const object = calicoRef("Installation", installation);
  const steps = [
    setField({
      object,
      path: ["spec", "calicoNetwork", "mtu"],
      from: installation.spec.calicoNetwork.mtu ?? null,
      to: mtu,
    }),
  ];
  return changeAt(object, installation.metadata, {
    setting: `spec.calicoNetwork.mtu: ${mtu}`,
    steps,
    set: cni.set,
  });
}

export const mtuTooLarge = definePlaybook({
  name: "mtu-too-large",
  title: "The pods' MTU is more than the path between nodes carries",
  layer: "overlay",
  explains: ABOVE_THE_OVERLAY,
  settings: z.strictObject({}),
  detail: Detail,
  *diagnose(scene) {
    const found = yield* survey(scene);
    const pairs = pairsOf(found).filter(onlySmallPass);
    if (pairs.length === 0)
      return noSymptom(found, "Full-size packets pass between pods wherever small ones do");
    const measured = (yield* all(pairs.map((pair) => measure(pair, found)))).flat();
    const [tightest] = measured.toSorted((a, b) => a.room - b.room);
    if (!tightest)
      return healthy("A search by size finds no limit below the pods' MTU", { about: endsOf(pairs) });

    const change = yield* lowerTo(tightest.room);
    return fault("mtu-too-large", {
      ...scopeOf(found, ...blamed(pairs)),
      subject: change.object ?? subjectFor(scene, [], []),
      summary: `Pods have MTU ${tightest.podMtu}, and the path carries ${tightest.room}: large packets vanish (${describePairs(pairs)})`,
      evidence: measured.map(({ evidence }) => evidence),
      detail: { mtu: tightest.room, change, pairs: pairs.map(({ ends }) => ends) },
    });
  },
  plan: ({ detail: { mtu, change } }) =>
    planChange(
      change,
      `Raise the MTU of the network between the nodes, or keep the pods' at ${mtu} where the CNI is installed (Kubespray: calico_mtu).`,
      ["Running pods keep their old MTU until they are recreated, and rely on path MTU discovery meanwhile."],
    ),
  *verify({ detail }) {
    const rollout = yield* unfinishedRollout();
    if (rollout) return rollout;
    const { pods } = yield* surveyOf(detail.pairs.flat(), { services: false, pods: false });
    const [node, pod] = [...pods].find(([, { mtu }]) => mtu > detail.mtu) ?? [];
    if (pod) return disproved(`The probe pod on ${node} still has MTU ${pod.mtu}`, { newPods: true });
    return yield* pairsConnect(detail.pairs, 2 ** 20);
  },
  proofTimeMs: ({ detail }) => rolloutTimeMs(detail.change),
});
