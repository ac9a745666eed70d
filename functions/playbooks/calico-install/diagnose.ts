import {
  fault,
  healthy,
  type NoFault,
  notApplicable,
  skipped,
  unsure,
  type Verdict,
} from "../../../shared/domain/finding.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import type { Context } from "../../../shared/domain/playbook.ts";
import { listOf, plainLine, sentence } from "../../../shared/domain/text.ts";
import { formatDuration } from "../../../shared/domain/time.ts";
import { describePod, failedCreate } from "../cni/agents.ts";
import { nameOf } from "../cni/nodes.ts";
import { findCure } from "./cure.ts";
import { Detail, type Settings } from "./detail.ts";
import { fileParts, filesOf, lookAtNodes } from "./files.ts";
import { diagnoseHost } from "./host.ts";
import { isMissing, latestOf, tableOf } from "./parts.ts";
import { describeInstall, stillInstalling } from "./standstill.ts";
import { isInstallAtFault, type Survey, surveyInstall, type Unfinished } from "./survey.ts";

/** What the install still lacks, as a clause. */
export function describeLack({ unmet, laggards, everStarted }: Unfinished): string {
  if (unmet.length > 0) return `it lacks ${listOf(unmet.map(({ name }) => name))}`;
  if (!everStarted)
    return "calico-node has never got through its start-up, so ClusterInformation has no version";
  return `calico-node has not started on ${listOf(laggards.map(({ node }) => nameOf(node)))}`;
}

function podEvidence({ laggards, agents }: Unfinished): string[] {
  const refusal = agents && laggards.some(({ pod }) => !pod) ? failedCreate(agents) : undefined;
  return [
    ...laggards
      .slice(0, 3)
      .map(({ node, pod }) =>
        pod
          ? `On ${nameOf(node)}, ${pod.metadata.name} ${describePod(pod)}.`
          : `${nameOf(node)} has no calico-node pod.`,
      ),
    ...(refusal ? [sentence(`The DaemonSet's controller said: ${plainLine(refusal.message, 300)}`)] : []),
  ];
}

function settled(survey: Exclude<Survey, Unfinished>): NoFault {
  switch (survey.is) {
    case "absent": {
      const lack = survey.hosts.every((look) => look.lack) ? survey.hosts[0]?.lack : undefined;
      if (lack)
        return skipped(`The API shows no part of Calico, and the hosts' files were not seen: ${lack.reason}`);
      return { ...notApplicable("Calico is absent: no part of it was found"), detail: { state: "absent" } };
    }
    case "leftovers":
      return notApplicable(
        `Only leftovers of Calico are here, and ${survey.other ?? "another CNI"} runs the network`,
      );
    case "etcd": {
      const blind = "Calico keeps its state in etcd, where kubemend cannot read it";
      if (survey.well) return skipped(`${blind}, and calico-node runs on every node`);
      return unsure(
        `${blind}, and calico-node does not run on every node`,
        'Run "calicoctl version" and "calicoctl get ippools" on a control-plane host.',
      );
    }
    case "outside":
      return skipped(
        `Calico ${survey.version} has run, and has no DaemonSet: calico-node runs outside Kubernetes, or was removed`,
      );
    case "locked":
      return unsure(
        "Calico's datastore is locked (datastoreReady is false), as during a migration, so no new pod gets a network",
        'Let the migration finish. If none is running, "calicoctl datastore migrate unlock" ends the lock.',
      );
    case "complete": {
      const { version, parts } = survey;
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

function* judge(survey: Unfinished, { cluster, now, settings }: Context<Settings>): Inquiry<Verdict<Detail>> {
  const { version, laggards, set } = survey;
  const wholeCluster = survey.unmet.length > 0 || !survey.everStarted;
  const affected = wholeCluster ? survey.nodes : laggards.map(({ node }) => node);
  const notes = { about: wholeCluster ? undefined : affected.map(nameOf), evidence: podEvidence(survey) };
  const lacks = describeLack(survey);
  const moving = (stillMs: number, table: NoFault["table"]) =>
    stillInstalling({ version, lacks, stillMs, settleMs: settings.settle }, { ...notes, table });

  if (now - survey.advancedAt < settings.settle)
    return moving(now - survey.advancedAt, tableOf(survey.parts));
  if (!isInstallAtFault(survey)) {
    const summary = `Every part of Calico is there. That ${lacks} has another cause`;
    return {
      ...healthy(summary, { evidence: notes.evidence, table: tableOf(survey.parts) }),
      detail: { state: "complete", version },
    };
  }

  const files = filesOf(set);
  const looks = yield* lookAtNodes(affected, files);
  const onDisk = fileParts(looks, files, now);
  const table = tableOf([...onDisk.slice(0, 1), ...survey.parts, ...onDisk.slice(1)]);
  // A pod that keeps failing writes its CNI files again on each try, so those count only until it exists.
  const stillMs = now - Math.max(survey.advancedAt, latestOf(set ? onDisk.slice(0, 1) : onDisk));
  if (stillMs < settings.settle) return moving(stillMs, table);

  const unseen = looks.find(({ lack }) => lack)?.lack;
  return fault("partial-install", {
    ...notes,
    subject: { kind: "Cluster", name: cluster },
    summary: `${describeInstall("only partly installed", version)}: ${lacks}`,
    evidence: [
      `The install is partial, and nothing of it has advanced for ${formatDuration(stillMs)}.`,
      ...notes.evidence,
    ],
    warnings: unseen && [`Some hosts' files were not seen. ${sentence(unseen.reason)} ${unseen.remedy}`],
    table,
    detail: Detail.parse({ state: "partial", version, ...(yield* findCure(survey, looks, settings)) }),
  });
}

export function* diagnose(context: Context<Settings>): Inquiry<Verdict<Detail>> {
  const address = context.targets[0]?.address;
  if (address) return yield* diagnoseHost(address, context);
  const survey = yield* surveyInstall(context);
  return survey.is === "unfinished" ? yield* judge(survey, context) : settled(survey);
}
