import { existsSync } from "node:fs";
import { Registry } from "prom-client";
import type { Cluster } from "../../shared/clients/cluster.ts";
import type { NodeSession } from "../../shared/clients/node-shell.ts";
import type { Config } from "../../shared/config/schema.ts";
import type { Inquiry } from "../../shared/domain/inquiry.ts";
import type { DiagnosisInput } from "../../shared/domain/playbook.ts";
import { hostTarget } from "../../shared/domain/target.ts";
import { silentLog } from "../../shared/log.ts";
import { openStore } from "../../shared/store/setup/open.ts";
import type { Store } from "../../shared/store/store.ts";
import { diagnose, type RecordedDiagnosis } from "../worker/diagnosis/diagnose.ts";
import { Gatherer } from "../worker/diagnosis/gatherer.ts";
import { healthOf } from "../worker/diagnosis/health.ts";
import { type Report, reportOn } from "../worker/diagnosis/report.ts";
import type { TargetRequest } from "../worker/engine-api.ts";
import { policyOf } from "../worker/engine-services.ts";
import { findCluster, findTarget } from "../worker/find-target.ts";
import { newSessionId } from "../worker/jobs/sessions.ts";
import type { Overrides } from "./assemble.ts";
import { fleetOf, partsOf } from "./parts.ts";
import { loadModules } from "./playbooks.ts";

interface Looking {
  /** Reads the API alone: no probe pod, no SSH and no traffic. */
  apiOnly?: boolean;
  /** Called as each round of probes starts, with what it reads. */
  onProgress?(labels: string[]): void;
}

/** What `kubemend diagnose` asks, under the names of its flags. */
export interface DiagnoseRequest extends Looking {
  target: TargetRequest | { host: string; cluster?: string };
  /** Every playbook runs unless one is named. */
  playbook?: string;
  /** What to look at, as an alert would say it. */
  signals?: DiagnosisInput["signals"];
}

/** A server's store knows who held an address before. Without one, nothing is remembered. */
async function storeFor({ store }: Config): Promise<Store> {
  const url = store.url?.reveal();
  const exists = url !== undefined && (!url.startsWith("sqlite:") || existsSync(url.slice("sqlite:".length)));
  const shared = exists ? await openStore(url).catch(() => undefined) : undefined;
  return shared ?? openStore("sqlite::memory:");
}

/** Diagnoses without a server. It repairs nothing and opens no incident. */
export async function openOneShot(config: Config, overrides: Pick<Overrides, "fleet" | "modules"> = {}) {
  const log = silentLog;
  const modules = overrides.modules ?? (await loadModules(config));
  const fleet = overrides.fleet ?? fleetOf(modules, { config, log });
  const store = await storeFor(config);
  const parts = partsOf(modules, { config, fleet, store, log, metrics: new Registry() });
  const sessions = new Set<NodeSession>();
  const closing = new AbortController();
  // A runbook takes a request as a person's word that the fault is there, which a look alone does not give.
  const isBuiltIn = (name: string) => parts.playbooks.some((one) => one.name === name && one.causes);

  async function looking<T>(
    cluster: Cluster,
    { apiOnly, onProgress }: Looking,
    look: (gatherer: Gatherer) => Promise<T>,
  ) {
    const nodes = cluster.openSession({ id: newSessionId() });
    sessions.add(nodes);
    try {
      return await look(
        new Gatherer({
          probes: parts.probes,
          context: { cluster, kube: cluster.kube, nodes },
          apiOnly,
          signal: closing.signal,
          onRound: (facts) => onProgress?.(facts.map(({ label }) => label)),
        }),
      );
    } finally {
      // A pod that cannot be deleted ends at its own deadline, and must not cost the user the answer.
      await nodes.close().catch(() => {});
      sessions.delete(nodes);
    }
  }

  async function examine<T>(
    request: DiagnoseRequest,
    tell: (diagnosis: RecordedDiagnosis, gatherer: Gatherer) => T | Promise<T>,
  ): Promise<T> {
    const { target: wanted, playbook } = request;
    const target =
      "host" in wanted
        ? hostTarget((await findCluster({ fleet }, wanted.cluster)).name, wanted.host)
        : await findTarget({ fleet, plugins: parts }, wanted);
    const cluster = await findCluster({ fleet }, target.cluster);
    const question = {
      cluster: cluster.name,
      targets: [target],
      now: Date.now(),
      thorough: !request.apiOnly,
      signals: request.signals ?? [],
      requested: playbook && isBuiltIn(playbook) ? [playbook] : [],
      only: playbook,
    };
    const policy = policyOf(config, cluster);
    return looking(cluster, request, async (gatherer) =>
      tell(await diagnose(gatherer, parts.playbooks, policy, question), gatherer),
    );
  }

  return {
    fleet,
    playbooks: parts.playbooks,
    cluster: (name: string | undefined) => findCluster({ fleet }, name),

    diagnose: (request: DiagnoseRequest): Promise<Report> =>
      examine(request, (diagnosis) => reportOn(diagnosis)),

    /** The same, with what it says of the whole cluster. */
    assess: (request: DiagnoseRequest) =>
      examine(request, async (diagnosis, gatherer) => ({
        report: reportOn(diagnosis),
        health: await healthOf(diagnosis, gatherer),
      })),

    /** Answers any inquiry from fresh evidence. */
    async ask<T>(cluster: string | undefined, inquiry: Inquiry<T>, options: Looking = {}): Promise<T> {
      return looking(await findCluster({ fleet }, cluster), options, (gatherer) => gatherer.answer(inquiry));
    },

    /** The same, with the evidence from which it can be answered again offline. */
    async record<T>(cluster: string | undefined, inquiry: Inquiry<T>, options: Looking = {}) {
      return looking(await findCluster({ fleet }, cluster), options, async (gatherer) => ({
        answer: await gatherer.answer(inquiry),
        facts: gatherer.record(),
      }));
    },

    /** Safe to call while a diagnosis runs, as on Ctrl-C: its pods are removed. */
    async close(): Promise<void> {
      if (closing.signal.aborted) return;
      closing.abort();
      await Promise.allSettled([...sessions].map((session) => session.close()));
      await store.close();
    },
  };
}

export type OneShot = Awaited<ReturnType<typeof openOneShot>>;
