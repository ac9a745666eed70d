import { z } from "zod";
import {
  listBgpSessions,
  listCniConfigs,
  listLeases,
  listSandboxes,
  readCniCredentials,
} from "../../shared/clients/commands/cni-state.ts";
import type { KubeReader } from "../../shared/clients/kube.ts";
import { MissingProgram } from "../../shared/clients/node-shell.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { CALICO_GROUPS } from "../../shared/domain/facts/calico.ts";
import {
  bgpSessions,
  calicoAllocations,
  cniConfigs,
  cniCredentials,
  hostLocalLeases,
  sandboxIds,
  USUAL_TOKEN_FILE,
} from "../../shared/domain/facts/cni-state.ts";
import { defineProbe } from "../worker/probe.ts";
import { commandProbe } from "./command-probe.ts";
import { crictlOn } from "./crictl.ts";

const IpamBlock = z.object({
  spec: z.object({
    cidr: z.string(),
    /** For each address, the index of its attributes, or null while it is free. */
    allocations: z.array(z.number().nullable()),
    attributes: z.array(z.object({ secondary: z.record(z.string(), z.string()).nullish() })).nullish(),
  }),
});

const Named = z.object({ metadata: z.object({ name: z.string(), namespace: z.string().optional() }) });

async function existing(kube: KubeReader, kind: "pod" | "node"): Promise<string[]> {
  const found = await kube.list({ groups: [""], plural: `${kind}s` }, Named);
  if (found === absent) return [];
  return found.map(
    ({ metadata: { namespace, name } }) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`,
  );
}

/** A tunnel address has a node and no pod. A reserved one has neither. */
function ownerOfAddress({ namespace, pod, node }: Record<string, string>): string | undefined {
  if (pod) return `pod ${namespace}/${pod}`;
  return node && `node ${node}`;
}

export const cniStateProbes = [
  commandProbe(cniConfigs, ({ folder }) => listCniConfigs(folder)),
  commandProbe(cniCredentials, ({ folder, file = USUAL_TOKEN_FILE }) =>
    readCniCredentials(`${folder}/${file}`),
  ),
  commandProbe(hostLocalLeases, ({ folder }) => listLeases(folder)),
  defineProbe(sandboxIds, "node", async ({ node }, { nodes, kube }) =>
    nodes
      .shell({ node })
      .run(listSandboxes(await crictlOn(kube, node)))
      .catch((error: unknown) => {
        if (error instanceof MissingProgram) return absent;
        throw error;
      }),
  ),
  commandProbe(bgpSessions, ({ folder }) => listBgpSessions(folder)),
  defineProbe(calicoAllocations, "api", async (_, { kube }) => {
    // Blocks first: a pod made between the reads is then alive, and cannot pass for a leak.
    const blocks = await kube.list({ groups: CALICO_GROUPS, plural: "ipamblocks" }, IpamBlock);
    if (blocks === absent) return absent;
    const alive = new Set((await Promise.all([existing(kube, "pod"), existing(kube, "node")])).flat());
    return blocks.map(({ spec: { cidr, allocations, attributes } }) => {
      const used = allocations.filter((index) => index !== null);
      const owners = used.flatMap((index) => ownerOfAddress(attributes?.[index]?.secondary ?? {}) ?? []);
      const orphans = owners.filter((owner) => !alive.has(owner));
      return { cidr, used: used.length, free: allocations.length - used.length, orphans };
    });
  }),
];
