import { z } from "zod";
import type { KubeWriter } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { Condition } from "../../shared/domain/facts/metadata.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { digest } from "../../shared/domain/json.ts";
import { runJob } from "../../shared/domain/steps/maintenance.ts";
import { CREATED_FOR } from "../../shared/domain/steps/objects.ts";
import { describeSubject, type ObjectRef } from "../../shared/domain/target.ts";
import { plainLine, sentence } from "../../shared/domain/text.ts";
import { DAY, SECOND } from "../../shared/domain/time.ts";
import {
  type ActionContext,
  applied,
  defineAction,
  drifted,
  NotYet,
  partial,
  pending,
} from "../worker/action.ts";

type Input = z.infer<typeof runJob.input>;

const Count = z.number().default(0);
const Live = z.object({
  metadata: z.object({ uid: z.string(), deletionTimestamp: z.string().optional() }),
  status: z
    .object({ conditions: z.array(Condition).default([]), active: Count, succeeded: Count, failed: Count })
    .prefault({}),
});
type Live = z.infer<typeof Live>;
const Event = z.object({ message: z.string().default("") });

/** The name follows from the incident and the step, so a retry finds the Job instead of making another. */
function refOf(input: Input, incidentId: string): ObjectRef {
  const name = `kubemend-${digest([incidentId, input]).slice(0, 16)}`;
  return { apiVersion: "batch/v1", kind: "Job", plural: "jobs", namespace: input.namespace, name };
}

async function find(input: Input, { kube, incidentId }: ActionContext) {
  const ref = refOf(input, incidentId);
  const found = await kube.getObject(ref, Live);
  const live = found === absent ? undefined : found;
  const reached = (wanted: string) =>
    live?.status.conditions.find(({ type, status }) => type === wanted && status === "True");
  return { ref, live, complete: reached("Complete"), failed: reached("Failed") };
}

function podSpec({ node, image, command, serviceAccount, hostNetwork }: Input) {
  const env = [{ name: "NODE_NAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }];
  return {
    nodeName: node,
    restartPolicy: "Never",
    hostNetwork,
    serviceAccountName: serviceAccount,
    automountServiceAccountToken: serviceAccount !== undefined,
    tolerations: [{ operator: "Exists" }],
    containers: [{ name: "job", image, command, env }],
  };
}

function manifest({ name, namespace }: ObjectRef, input: Input, incidentId: string) {
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace, annotations: { [CREATED_FOR]: incidentId } },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: input.timeoutSeconds,
      ttlSecondsAfterFinished: (7 * DAY) / SECOND,
      template: { spec: podSpec(input) },
    },
  };
}

/** The Job controller tells of a pod that admission refuses only in an event. */
async function failIfPodRefused(kube: KubeWriter, ref: ObjectRef, { metadata, status }: Live): Promise<void> {
  if (status.active + status.succeeded + status.failed > 0) return;
  const fieldSelector = `involvedObject.uid=${metadata.uid},reason=FailedCreate`;
  const events = await kube.list({ groups: [""], plural: "events" }, Event, {
    namespace: ref.namespace,
    fieldSelector,
  });
  const event = events === absent ? undefined : events.at(-1);
  if (!event) return;
  const reason = `${describeSubject(ref)} has no pod. ${plainLine(event.message, 600)}`;
  throw new Failure("refused", reason, "Run the Job in a namespace that admits its pod.");
}

/** The receipt of a Job that has been seen to exist. It is never created again. */
const CREATED = { created: true };
const deleted = (ref: ObjectRef) => `Someone has deleted ${describeSubject(ref)}, so it is not run again`;

export const runJobAction = defineAction(runJob, {
  repeat: "conditional",
  async observe(input, context) {
    const { ref, live, complete } = await find(input, context);
    if (complete) return applied();
    if (live) return partial();
    return context.receipt ? drifted(deleted(ref)) : pending();
  },
  async dryRun(input, { kube, incidentId }) {
    const job = refOf(input, incidentId);
    const { apiVersion, kind, name, namespace } = job;
    const uid = await kube.create(job, manifest(job, input, incidentId));
    // Admission judges a pod only when it is created. Without the right to try that, the Job's event has to tell.
    const pod = { apiVersion: "v1", kind: "Pod" };
    const metadata = {
      name,
      namespace,
      ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
    };
    await kube
      .create({ ...pod, plural: "pods", name, namespace }, { ...pod, metadata, spec: podSpec(input) })
      .catch((error: unknown) => {
        if (!(error instanceof Failure && error.kind === "denied")) throw error;
      });
  },
  async apply(input, context) {
    const { kube, incidentId } = context;
    const { ref, live, complete, failed } = await find(input, context);
    if (complete) return;
    if (failed) {
      const logs = `Read its log: kubectl -n ${ref.namespace} logs job/${ref.name}`;
      throw new Failure("refused", `${describeSubject(ref)} failed (${failed.reason})`, logs);
    }
    if (live) await failIfPodRefused(kube, ref, live);
    else if (context.receipt) throw new Failure("conflict", deleted(ref), "Check what it has done.");
    else await kube.create(ref, manifest(ref, input, incidentId));
    throw new NotYet(
      `${describeSubject(ref)} ${live?.status.active ? "is running" : "has yet to finish"}`,
      2 * SECOND,
      CREATED,
    );
  },
  async stop(input, context) {
    const { ref, live, complete, failed } = await find(input, context);
    // One that has ended is kept for its log.
    if (!live || complete || failed) return;
    const { uid, deletionTimestamp } = live.metadata;
    try {
      if (!deletionTimestamp) await context.kube.delete({ ...ref, uid }, { foreground: true });
    } catch (error) {
      if (!(error instanceof Failure && error.kind === "denied")) throw error;
      // The right to delete Jobs is optional. Without it, the node is given back once the Job ends.
      const waitsFor = `${describeSubject(ref)} must end by itself. ${sentence(error.message)} ${error.remedy}`;
      throw new NotYet(waitsFor, 10 * SECOND);
    }
    throw new NotYet(`the pod of ${describeSubject(ref)} must stop first`, SECOND);
  },
  leaves: (input, incidentId) => ({
    kind: "job",
    summary: `${describeSubject(refOf(input, incidentId))} on ${input.node}`,
  }),
});
