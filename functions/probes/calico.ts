import { z } from "zod";
import { absent } from "../../shared/domain/evidence.ts";
import {
  blockAffinities,
  CALICO_GROUPS,
  ClusterInformation,
  clusterInformation,
  FelixConfiguration,
  felixConfigurations,
  IpPool,
  ipPools,
} from "../../shared/domain/facts/calico.ts";
import { defineProbe } from "../worker/probe.ts";

const calico = (plural: string) => ({ groups: CALICO_GROUPS, plural });

const BlockAffinity = z.object({
  spec: z.object({
    node: z.string(),
    cidr: z.string(),
    state: z.string().optional(),
    deleted: z.union([z.string(), z.boolean()]).optional(),
  }),
});

export const calicoProbes = [
  defineProbe(ipPools, "api", (_, { kube }) => kube.list(calico("ippools"), IpPool)),
  defineProbe(felixConfigurations, "api", (_, { kube }) =>
    kube.list(calico("felixconfigurations"), FelixConfiguration),
  ),
  defineProbe(clusterInformation, "api", (_, { kube }) =>
    kube.get(calico("clusterinformations"), { name: "default" }, ClusterInformation),
  ),
  defineProbe(blockAffinities, "api", async (_, { kube }) => {
    const found = await kube.list(calico("blockaffinities"), BlockAffinity);
    if (found === absent) return absent;
    return found
      .filter(({ spec }) => (spec.state || "confirmed") === "confirmed" && String(spec.deleted) !== "true")
      .map(({ spec: { node, cidr } }) => ({ node, cidr }));
  }),
];
