import { z } from "zod";
import { absent } from "../../domain/evidence.ts";
import { Failure } from "../../domain/failure.ts";
import type { Cluster } from "../cluster.ts";
import { keyOf } from "./objects.ts";

const SECRETS = { groups: [""], plural: "secrets" };
const Secret = z.object({ data: z.object({ value: z.string().optional() }).nullish() });

/** The Secret in which a management cluster keeps the way into a workload cluster. */
export function kubeconfigSecret(
  management: Cluster,
  workload: { namespace: string; name: string },
  suffix: string,
) {
  const at = { namespace: workload.namespace, name: workload.name + suffix };
  async function find(): Promise<string | undefined> {
    const secret = await management.kube.get(SECRETS, at, Secret);
    return secret === absent || !secret.data?.value
      ? undefined
      : Buffer.from(secret.data.value, "base64").toString();
  }
  return {
    find,
    async read(): Promise<string> {
      const kubeconfig = await find();
      if (kubeconfig) return kubeconfig;
      const reason = `Secret ${keyOf(at)} in cluster ${management.name} holds no kubeconfig`;
      throw new Failure("refused", reason, 'Put one under its key "value".');
    },
  };
}
