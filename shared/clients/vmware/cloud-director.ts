import { z } from "zod";
import { type CloudDirectorConfig, hostOf } from "../../config/vmware.ts";
import type { Machine } from "../../domain/facts/machines.ts";
import { Failure } from "../../domain/failure.ts";
import { SECOND } from "../../domain/time.ts";
import { outbound } from "../outbound.ts";
import { quoteAnswer } from "../quote.ts";
import { statusFailure, unreadable } from "./vendor-answer.ts";
import { listAt, parseXml, textAt } from "./xml.ts";

// The first version with API tokens, in Cloud Director 10.3.1.
const OLDEST_VERSION = "36.1";
const RIGHTS =
  "Check its org and apiToken under cloudDirectors. The token's user needs to see the cluster's vApp.";

const Token = z.object({ access_token: z.string() });

const byNumber = new Intl.Collator("en", { numeric: true }).compare;

/** The lowest that is not deprecated, since a newer version may drop what is used here. */
function chooseVersion(listed: unknown): string {
  const usable = listAt(listed, "VersionInfo")
    .map((info) => ({
      version: textAt(info, "Version") ?? "",
      deprecated: textAt(info, "deprecated") === "true",
    }))
    .filter(({ version }) => /^\d+\.\d+$/.test(version) && byNumber(version, OLDEST_VERSION) >= 0)
    .sort((a, b) => byNumber(a.version, b.version));
  return (usable.find(({ deprecated }) => !deprecated) ?? usable.at(-1))?.version ?? OLDEST_VERSION;
}

type VmOwner = Pick<Machine, "name" | "uid" | "clusterName" | "createdAt" | "hostname" | "hostnameUnknown">;

export class UnknownVmName extends Failure {}

export type CloudDirector = ReturnType<typeof cloudDirectorClient>;

export function cloudDirectorClient(config: CloudDirectorConfig) {
  const name = `${hostOf(config.url)}/${config.org}`;
  const service = `Cloud Director ${name}`;
  const http = outbound({
    service: "Cloud Director",
    caFile: config.caFile,
    thumbprint: config.thumbprint,
    timeoutMs: 10 * SECOND,
  });
  // The org System is the provider's own. It signs in elsewhere, and sees tenants' VMs only by another query.
  const { realm, query, record } =
    config.org.toLowerCase() === "system"
      ? { realm: "provider", query: "adminVM", record: "AdminVMRecord" }
      : { realm: `tenant/${encodeURIComponent(config.org)}`, query: "vm", record: "VMRecord" };
  let bearer: string | undefined;
  let version = OLDEST_VERSION;

  async function signIn(): Promise<void> {
    const versions = await http.fetch(new URL("/api/versions", config.url));
    version = chooseVersion(await parseXml(await versions.text()).catch(() => undefined));
    const response = await http.fetch(new URL(`/oauth/${realm}/token`, config.url), {
      method: "POST",
      headers: { "content-type": "application/x-www-form-urlencoded", accept: "application/json" },
      body: new URLSearchParams({
        grant_type: "refresh_token",
        refresh_token: config.apiToken.reveal(),
      }).toString(),
    });
    // OAuth answers a bad token with 400.
    if (response.status === 400) throw new Failure("denied", `${service} refused the API token`, RIGHTS);
    if (!response.ok) throw statusFailure(service, "a session", response.status, "", RIGHTS);
    bearer = Token.safeParse(await response.json().catch(() => undefined)).data?.access_token;
    if (!bearer) throw unreadable(service, "a session");
  }

  async function get(path: string, what: string): Promise<unknown> {
    const ask = () =>
      http.fetch(new URL(path, config.url), {
        headers: { authorization: `Bearer ${bearer}`, accept: `application/*+xml;version=${version}` },
      });
    let response = bearer ? await ask() : undefined;
    // After an upgrade of the site, 406 says that the version is no longer served.
    if (!response || response.status === 401 || response.status === 406) {
      await signIn();
      response = await ask();
    }
    const body = await parseXml(await response.text()).catch(() => undefined);
    if (!response.ok) {
      const said = quoteAnswer(textAt(body, "message") ?? "", [config.apiToken.reveal(), bearer]);
      throw statusFailure(service, what, response.status, said, RIGHTS);
    }
    if (body === undefined) throw unreadable(service, what);
    return body;
  }

  /** The primary NIC of the VM with that name. The provider names a cluster's vApp after the cluster. */
  async function primaryNic(
    vmName: string,
    cluster: string,
  ): Promise<{ address?: string; mac?: string } | undefined> {
    const filter = `name==${encodeURIComponent(vmName)};isVAppTemplate==false`;
    const answer = await get(
      `/api/query?type=${query}&format=records&filterEncoded=true&filter=${encodeURIComponent(filter)}`,
      `the VM ${vmName}`,
    );
    const named = listAt(answer, record).filter((vm) => textAt(vm, "name") === vmName);
    const [vm, ...others] =
      named.length > 1 ? named.filter((twin) => textAt(twin, "containerName") === cluster) : named;
    if (named.length === 0) return undefined;
    if (!vm || others.length > 0)
      throw new Failure(
        "refused",
        `${service} has ${named.length} VMs named ${vmName}`,
        "Rename all but the Machine's own.",
      );

    // Only the id is taken from the link, so the token goes to no server but the configured one.
    const id = /\/(vm-[\w-]+)$/.exec(textAt(vm, "href") ?? "")?.[1];
    if (!id) throw unreadable(service, `the VM ${vmName}`);
    const section = await get(`/api/vApp/${id}/networkConnectionSection/`, `the NICs of ${vmName}`);
    const primary = textAt(section, "PrimaryNetworkConnectionIndex") ?? "0";
    const nic = listAt(section, "NetworkConnection").find(
      (one) => textAt(one, "NetworkConnectionIndex") === primary,
    );
    return {
      address: z.ipv4().safeParse(textAt(nic, "IpAddress")).data,
      mac: textAt(nic, "MACAddress")?.toLowerCase(),
    };
  }

  /**
   * A naming template may call any Sprig function, so its result is not worked out. The VM is the one in the cluster's
   * vApps that is younger than the Machine and is no other Machine's, provided that only one could be either.
   */
  async function unclaimedVm(machine: VmOwner, others: VmOwner[]): Promise<string | undefined> {
    const { clusterName: cluster, createdAt } = machine;
    // With several zones, a vApp's name starts with the cluster's and an underscore.
    const filter = `containerName==${encodeURIComponent(cluster)}*;isVAppTemplate==false`;
    const answer = await get(
      `/api/query?type=${query}&format=records&sortDesc=dateCreated&pageSize=128&filterEncoded=true&filter=${encodeURIComponent(filter)}`,
      `the VMs of ${cluster}`,
    );
    const siblings = others.filter((other) => other.clusterName === cluster && other.uid !== machine.uid);
    const unclaimed = listAt(answer, record)
      .filter((vm) => textAt(vm, "containerName")?.split("_")[0] === cluster)
      .filter((vm) => Date.parse(textAt(vm, "dateCreated") ?? "") >= createdAt)
      .flatMap((vm) => textAt(vm, "name") ?? [])
      .filter((vmName) => !siblings.some(({ hostname }) => hostname === vmName));
    if (unclaimed.length === 0) return undefined;
    if (unclaimed.length === 1 && !siblings.some(({ hostnameUnknown }) => hostnameUnknown))
      return unclaimed[0];
    throw new UnknownVmName(
      "refused",
      `The name of the VM of ${machine.name} is unknown: a vmNamingTemplate gives it, and several VMs or Machines of ${cluster} are new`,
      "Find the VM in Cloud Director, or remove vmNamingTemplate from the VCDMachineTemplate.",
    );
  }

  return {
    name,

    /** Shows that the site answers and the token holds. */
    async check(): Promise<void> {
      await get(`/api/query?type=${query}&format=records&pageSize=1`, "its VMs");
    },

    primaryNic,

    /** The primary NIC of that Machine's VM. `others` are the Machines that may own the vApp's other VMs. */
    async nicOf(machine: VmOwner, others: VmOwner[]) {
      const vmName = machine.hostnameUnknown ? await unclaimedVm(machine, others) : machine.hostname;
      return vmName === undefined ? undefined : primaryNic(vmName, machine.clusterName);
    },
  };
}
