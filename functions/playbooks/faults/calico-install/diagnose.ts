import {
  fault,
  healthy,
  type NoFault,
  notApplicable,
  skipped,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import type { Context } from "../../../../shared/domain/playbook.ts";
import { listOf, plainLine, sentence } from "../../../../shared/domain/text.ts";
import { formatDuration } from "../../../../shared/domain/time.ts";
import { installerOf, operatorComplaint } from "../../cni/calico/installers.ts";
import { cannotLook } from "../../lib/gaps.ts";
import { fileParts, filesOf, lookAtNodes } from "../../lib/install/calico-files.ts";
import {
  type CalicoInstall,
  calicoInstallState,
  describeLack,
  isInstallAtFault,
  type Unfinished,
} from "../../lib/install/calico-install.ts";
import { isMissing, latestOf, tableOf } from "../../lib/install/calico-parts.ts";
import { nameOf } from "../../lib/nodes.ts";
import { describePod, failedCreate } from "../../lib/pods.ts";
import { Detail, type Settings } from "./detail.ts";
import { diagnoseHost } from "./host.ts";
import { findRepair } from "./repair.ts";
import { describeInstall, stillInstalling } from "./standstill.ts";

function podEvidence({ unstarted, agents }: Unfinished): string[] {
  const refusal = agents && unstarted.some(({ pod }) => !pod) ? failedCreate(agents) : undefined;
  return [
    ...unstarted
      .slice(0, 3)
      .map(({ node, pod }) =>
        pod
          ? `On ${nameOf(node)}, ${pod.metadata.name} ${describePod(pod)}.`
          : `${nameOf(node)} has no calico-node pod.`,
      ),
    ...(refusal ? [sentence(`The DaemonSet's controller said: ${plainLine(refusal.message, 300)}`)] : []),
  ];
}

function settled(install: Exclude<CalicoInstall, Unfinished>): NoFault {
  switch (install.is) {
    case "absent": {
      const lack = install.hosts.every((look) => look.lack) ? install.hosts[0]?.lack : undefined;
      if (lack)
        return cannotLook(
          `The API shows no part of Calico, and the hosts' files were not seen: ${lack.reason}`,
          lack.remedy,
        );
      return { ...notApplicable("Calico is absent: no part of it was found"), detail: { state: "absent" } };
    }
    case "leftovers":
      return notApplicable(
        `Only leftovers of Calico are here, and ${install.other ?? "another CNI"} runs the network`,
      );
    case "etcd": {
      const blind = "Calico keeps its state in etcd, where kubemend cannot read it";
      if (install.well) return skipped(`${blind}, and calico-node runs on every node`);
      return unsure(
        `${blind}, and calico-node does not run on every node`,
        'Run "calicoctl version" and "calicoctl get ippools" on a control-plane host.',
      );
    }
    case "outside":
      return skipped(
        `Calico ${install.version} has run, and has no DaemonSet: calico-node runs outside Kubernetes, or was removed`,
      );
    case "locked":
      return unsure(
        "Calico's datastore is locked (datastoreReady is false), as during a migration, so no new pod gets a network",
        'Let the migration finish. If none is running, "calicoctl datastore migrate unlock" ends the lock.',
      );
    case "complete": {
      const { version, parts } = install;
      const gaps = parts.filter(isMissing).map(({ name }) => name);
      const warnings =
        gaps.length > 0 ? [`Calico runs, although kubemend did not find ${listOf(gaps)}.`] : undefined;
      return {
        ...healthy(describeInstall("complete", version), { table: tableOf(parts), warnings }),
        detail: { state: "complete", version },
      };
    }
  }
}

function* judge(
  install: Unfinished,
  { cluster, now, settings }: Context<Settings>,
): Inquiry<Verdict<Detail>> {
  const { version, unstarted, set } = install;
  const wholeCluster = install.unmet.length > 0 || !install.everStarted;
  const affected = wholeCluster ? install.nodes : unstarted.map(({ node }) => node);
  const notes = { about: wholeCluster ? undefined : affected.map(nameOf), evidence: podEvidence(install) };
  const lacks = describeLack(install);
  const moving = (stillMs: number, table: NoFault["table"]) =>
    stillInstalling({ version, lacks, stillMs, settleMs: settings.settle }, { ...notes, table });

  if (now - install.advancedAt < settings.settle)
    return moving(now - install.advancedAt, tableOf(install.parts));
  if (!isInstallAtFault(install)) {
    const summary = `Every part of Calico is there. That ${lacks} has another cause`;
    return {
      ...healthy(summary, { evidence: notes.evidence, table: tableOf(install.parts) }),
      detail: { state: "complete", version },
    };
  }

  const files = filesOf(set);
  const looks = yield* lookAtNodes(affected, files);
  const onDisk = fileParts(looks, files, now);
  const table = tableOf([...onDisk.slice(0, 1), ...install.parts, ...onDisk.slice(1)]);
  // A pod that keeps failing writes its CNI files again on each try, so those count only until it exists.
  const stillMs = now - Math.max(install.advancedAt, latestOf(set ? onDisk.slice(0, 1) : onDisk));
  if (stillMs < settings.settle) return moving(stillMs, table);

  const unseen = looks.find(({ lack }) => lack)?.lack;
  const installer = yield* installerOf(set);
  const repair = yield* findRepair(install, looks, settings, installer);
  return fault("partial-install", {
    ...notes,
    subject: { kind: "Cluster", name: cluster },
    summary: `${describeInstall("only partly installed", version)}: ${lacks}`,
    evidence: [
      `The install is partial, and nothing of it has advanced for ${formatDuration(stillMs)}.`,
      ...notes.evidence,
      ...(installer === "operator" ? yield* operatorComplaint() : []),
    ],
    warnings: unseen && [`Some hosts' files were not seen. ${sentence(unseen.reason)} ${unseen.remedy}`],
    table,
    detail: Detail.parse({ state: "partial", version, installer, ...repair }),
  });
}

export function* diagnose(context: Context<Settings>): Inquiry<Verdict<Detail>> {
  const address = context.targets[0]?.address;
  if (address) return yield* diagnoseHost(address, context);
  const install = yield* calicoInstallState(context);
  return install.is === "unfinished" ? yield* judge(install, context) : settled(install);
}
