import { hostFiles, WRAPPER } from "../../../../shared/domain/facts/install.ts";
import { isReady, nodes } from "../../../../shared/domain/facts/nodes.ts";
import type { Fault } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { pickNodes } from "../../../../shared/domain/pick-nodes.ts";
import type { ProofContext } from "../../../../shared/domain/playbook.ts";
import { disproved, type Proof, proved, unproved } from "../../../../shared/domain/proof.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import { calicoInstallState, describeLack } from "../../lib/install/calico-install.ts";
import { isReporting, nameOf } from "../../lib/nodes.ts";
import { describeDead, podPaths } from "../../lib/pod-traffic.ts";
import type { Detail, Settings } from "./detail.ts";
import { finishesInstall } from "./repair.ts";
import { describeInstall } from "./standstill.ts";

const soon = { retryInMs: 2 * SECOND };

function* proveWrappersGone(wrappers: Detail["wrappers"]): Inquiry<Proof> {
  const found = yield* all(
    wrappers.map(({ node, folder }) => need(hostFiles({ place: { node }, paths: [`${folder}/${WRAPPER}`] }))),
  );
  const hosts = listOf(wrappers.map(({ node }) => node));
  if (found.flat().length > 0) return disproved(`${WRAPPER} is back on one of ${hosts}`, { final: true });
  return proved(
    `${WRAPPER} is out of the way on ${hosts}. Calico is still only partly installed: run the installer again`,
  );
}

export function* proveRepair({ detail }: Fault<Detail>, context: ProofContext<Settings>): Inquiry<Proof> {
  if (!finishesInstall(detail)) return yield* proveWrappersGone(detail.wrappers);

  const install = yield* calicoInstallState({ now: context.now, thorough: false });
  if (install.is === "unfinished") {
    // A failed proof ends in an undo, which must not hit an install that is on its way.
    const verdict = context.now - install.advancedAt < MINUTE ? unproved : disproved;
    return verdict(`Calico's install is not complete: ${describeLack(install)}`, soon);
  }
  if (install.is !== "complete") return disproved("Calico's install is not complete", soon);

  const reporting = (yield* need(nodes())).filter(isReporting);
  const ready = reporting.filter(isReady).map(nameOf);
  const mended = detail.restart.map(({ node }) => node);
  const { numberAvailable, desiredNumberScheduled } = install.set.status;
  const late = mended.filter((name) => !ready.includes(name));
  if (late.length > 0 || ready.length === 0)
    return disproved(`${listOf(late) || "Every node"} is not Ready`, soon);
  if (numberAvailable < Math.min(desiredNumberScheduled, reporting.length)) {
    return disproved(
      `Only ${numberAvailable} of ${desiredNumberScheduled} calico-node pods are available`,
      soon,
    );
  }

  const tested = pickNodes([...mended, ...ready], { most: 3 }).toSorted();
  const paths = yield* podPaths(tested);
  const dead = describeDead(paths);
  if (dead)
    return disproved(`Calico's install is complete, but pods get no answer: ${dead}`, { paths, ...soon });
  const traffic = tested.length > 1 ? "get addresses and reach each other" : "get addresses and answer";
  return proved(
    `${describeInstall("complete", install.version)}, and new pods on ${listOf(tested)} ${traffic}`,
    {
      paths,
    },
  );
}
