import { z } from "zod";
import { absent } from "../../shared/domain/evidence.ts";
import { Condition } from "../../shared/domain/facts/metadata.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { digest } from "../../shared/domain/json.ts";
import { runJob } from "../../shared/domain/steps/maintenance.ts";
import { CREATED_FOR } from "../../shared/domain/steps/objects.ts";
import { describeSubject, type ObjectRef } from "../../shared/domain/target.ts";
import { DAY, SECOND } from "../../shared/domain/time.ts";
import { type ActionContext, applied, defineAction, NotYet, pending } from "../worker/action.ts";

type Input = z.infer<typeof runJob.input>;

const Live = z.object({ status: z.object({ conditions: z.array(Condition).default([]) }).prefault({}) });

/** The name follows from the incident and the step, so a retry finds the Job instead of making another. */
async function find(input: Input, { kube, incidentId }: ActionContext) {
  const name = `kubemend-${digest([incidentId, input]).slice(0, 16)}`;
  const ref: ObjectRef = {
    apiVersion: "batch/v1",
    kind: "Job",
    plural: "jobs",
    namespace: input.namespace,
    name,
  };
  const live = await kube.getObject(ref, Live);
  const reached = (wanted: string) =>
    live === absent
      ? undefined
      : live.status.conditions.find(({ type, status }) => type === wanted && status === "True");
  return { ref, exists: live !== absent, complete: reached("Complete"), failed: reached("Failed") };
}

function manifest({ name, namespace }: ObjectRef, input: Input, incidentId: string) {
  const { node, image, command, serviceAccount, hostNetwork, timeoutSeconds } = input;
  const env = [{ name: "NODE_NAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }];
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace, annotations: { [CREATED_FOR]: incidentId } },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: timeoutSeconds,
      ttlSecondsAfterFinished: (7 * DAY) / SECOND,
      template: {
        spec: {
          nodeName: node,
          restartPolicy: "Never",
          hostNetwork,
          serviceAccountName: serviceAccount,
          automountServiceAccountToken: serviceAccount !== undefined,
          tolerations: [{ operator: "Exists" }],
          containers: [{ name: "job", image, command, env }],
        },
      },
    },
  };
}

export const runJobAction = defineAction(runJob, {
  repeat: "conditional",
  observe: async (input, context) => ((await find(input, context)).complete ? applied() : pending()),
  async apply(input, context) {
    const { ref, exists, complete, failed } = await find(input, context);
    if (complete) return;
    if (failed) {
      const logs = `Read its log: kubectl -n ${ref.namespace} logs job/${ref.name}`;
      throw new Failure("refused", `${describeSubject(ref)} failed (${failed.reason})`, logs);
    }
    if (!exists) await context.kube.create(ref, manifest(ref, input, context.incidentId));
    throw new NotYet(`${describeSubject(ref)} is running`, 2 * SECOND);
  },
});
