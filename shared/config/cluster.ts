import { z } from "zod";
import { PolicyConfig } from "../domain/policy.ts";

export const NodeAccessConfig = z.strictObject({
  pods: z.boolean().default(true),
  image: z.string().min(1).default("docker.io/nicolaka/netshoot:v0.13"),
  namespace: z.string().min(1).default("kube-system"),
  imagePullSecrets: z.array(z.string()).default([]),
});

export const ClusterConfig = z.strictObject({
  name: z.string().min(1).max(253),
  kubeconfig: z.string().optional(),
  context: z.string().optional(),
  clusterApi: z.boolean().default(false),
  policy: PolicyConfig.optional(),
  nodeAccess: NodeAccessConfig.prefault({}),
});
export type ClusterConfig = z.infer<typeof ClusterConfig>;
