import { z } from "zod";
import { defineFact } from "../evidence.ts";

const Labels = z.record(z.string(), z.string());
const Named = z.object({ name: z.string(), namespace: z.string().default(""), labels: Labels.default({}) });
const list = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const Protocol = z.string().default("TCP");

/** A pod as one end of a flow. */
export const FlowPod = z.object({
  metadata: Named,
  spec: z.object({
    nodeName: z.string().optional(),
    hostNetwork: z.boolean().default(false),
    dnsPolicy: z.string().default("ClusterFirst"),
    serviceAccountName: z.string().optional(),
    containers: list(
      z.object({
        ports: list(z.object({ name: z.string().optional(), containerPort: z.number(), protocol: Protocol })),
      }),
    ),
  }),
  status: z
    .object({ phase: z.string().default("Pending"), podIPs: list(z.object({ ip: z.string() })) })
    .prefault({}),
});
export type FlowPod = z.infer<typeof FlowPod>;

export const FlowService = z.object({
  metadata: Named,
  spec: z.object({
    type: z.string().default("ClusterIP"),
    clusterIPs: list(z.string()),
    externalIPs: list(z.string()),
    externalName: z.string().optional(),
    selector: Labels.optional(),
    externalTrafficPolicy: z.string().optional(),
    internalTrafficPolicy: z.string().optional(),
    ports: list(
      z.object({
        name: z.string().default(""),
        protocol: Protocol,
        port: z.number(),
        targetPort: z.union([z.number(), z.string()]).optional(),
        nodePort: z.number().optional(),
      }),
    ),
  }),
  status: z
    .object({
      loadBalancer: z.object({ ingress: list(z.object({ ip: z.string().optional() })) }).prefault({}),
    })
    .prefault({}),
});
export type FlowService = z.infer<typeof FlowService>;

export const FlowSlice = z.object({
  ports: list(z.object({ name: z.string().default(""), protocol: Protocol, port: z.number().optional() })),
  endpoints: list(
    z.object({
      addresses: z.array(z.string()),
      nodeName: z.string().optional(),
      conditions: z
        .object({ ready: z.boolean().default(true), serving: z.boolean().optional() })
        .prefault({}),
    }),
  ),
});

const Selection = z
  .object({ namespace: z.string(), labelSelector: z.string(), fieldSelector: z.string() })
  .partial();

function selected<T>(name: string, what: string, item: z.ZodType<T>) {
  return defineFact({
    name,
    args: Selection,
    value: z.array(item),
    describe: ({ namespace, labelSelector, fieldSelector }) => {
      const selector = labelSelector ?? fieldSelector;
      return `the ${what}${namespace ? ` in ${namespace}` : ""}${selector ? ` with ${selector}` : ""}`;
    },
  });
}

export const flowPods = selected("flow-pods", "pods", FlowPod);
export const flowServices = selected("flow-services", "Services", FlowService);
export const flowSlices = selected("flow-slices", "EndpointSlices", FlowSlice);
