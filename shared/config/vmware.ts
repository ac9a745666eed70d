import { z } from "zod";
import { SecretText } from "../domain/secret.ts";
import { PositiveDuration } from "../domain/time.ts";
import { trustKeys } from "./trust.ts";

const server = {
  url: z.url({ protocol: /^https?$/, error: "must be a URL, such as https://vcenter.example.com" }),
  ...trustKeys,
};
const login = { username: z.string().min(1), password: SecretText };
const pollEvery = (usual: string) =>
  z
    .union([z.literal(false), PositiveDuration])
    .prefault(usual)
    .describe("How often it is read; false for never");

/** A server goes by its host, which is how events and Cluster API objects name it. */
export function hostOf(url: string): string {
  const whole = url.includes("://") ? url : `https://${url}`;
  return URL.canParse(whole) ? new URL(whole).host : url;
}

function serverList<T extends { url: string; org?: string }>(entry: z.ZodType<T>) {
  const distinct = (entries: T[]) =>
    new Set(entries.map(({ url, org }) => `${hostOf(url)}/${org}`)).size === entries.length;
  return z.array(entry).refine(distinct, "names one server twice").default([]);
}

const VcenterConfig = z.strictObject({ ...server, ...login, pollEvery: pollEvery("5s") });
export type VcenterConfig = z.infer<typeof VcenterConfig>;

const NsxConfig = z.strictObject({
  ...server,
  ...login,
  pollEvery: pollEvery("30s"),
  clusters: z
    .array(z.string())
    .optional()
    .describe("The clusters behind it, where address ranges repeat; all unless given"),
});
export type NsxConfig = z.infer<typeof NsxConfig>;

const CloudDirectorConfig = z.strictObject({ ...server, org: z.string().min(1), apiToken: SecretText });
export type CloudDirectorConfig = z.infer<typeof CloudDirectorConfig>;

export const vmwareKeys = {
  vcenters: serverList(VcenterConfig).describe("vCenters whose events and VMs are read"),
  nsxManagers: serverList(NsxConfig).describe("NSX managers whose alarms and ARP tables are read"),
  cloudDirectors: serverList(CloudDirectorConfig).describe(
    "Cloud Director tenants that are asked for a VM's address",
  ),
  workloadClusters: z
    .strictObject({
      discover: z
        .boolean()
        .default(true)
        .describe("Whether they are served without being listed under clusters"),
      secretSuffix: z
        .string()
        .min(1)
        .default("-kubeconfig")
        .describe("Follows a Cluster's name to name its Secret"),
    })
    .prefault({})
    .describe("How the Clusters of a Cluster API management cluster are reached"),
};
