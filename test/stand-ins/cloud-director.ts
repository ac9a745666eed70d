// A STAND-IN for Cloud Director's tenant API, after the types of go-vcloud-director. It has never been compared with a real site.
import { randomUUID } from "node:crypto";
import { localServer, type Reply } from "./local-server.ts";

const NAMESPACE = 'xmlns="http://www.vmware.com/vcloud/v1.5"';

export interface TenantVm {
  name: string;
  vApp: string;
  createdAt?: number;
  /** The last is the primary one. */
  nics: { address?: string; mac: string }[];
}

const xml = (status: number, body: string): Reply => [
  status,
  `<?xml version="1.0" encoding="UTF-8"?>\n${body}`,
  { "content-type": "application/*+xml" },
];
const error = (status: number, message: string) =>
  xml(status, `<Error ${NAMESPACE} majorErrorCode="${status}" message="${message}"/>`);

export async function cloudDirectorStandIn({ org = "acme" } = {}) {
  const apiToken = randomUUID();
  const isProvider = org.toLowerCase() === "system";
  /** Each version that is served, and whether it is deprecated. */
  const versions = new Map([
    ["35.0", true],
    ["36.1", false],
    ["37.0", false],
  ]);
  const vms = new Map<string, TenantVm>();
  const bearers = new Set<string>();

  function query(url: URL): Reply {
    const type = url.searchParams.get("type");
    if (type !== "vm" && !(isProvider && type === "adminVM")) return error(400, "Unknown query type");
    const wanted = /(?:^|;)name==([^;]*)/.exec(url.searchParams.get("filter") ?? "")?.[1];
    const vAppPrefix = /containerName==([^;]*)\*/.exec(url.searchParams.get("filter") ?? "")?.[1] ?? "";
    // The org System has no VMs of its own.
    const records = (isProvider && type === "vm" ? [] : [...vms])
      .filter(([, { name }]) => wanted === undefined || name === decodeURIComponent(wanted))
      .filter(([, { vApp }]) => vApp.startsWith(vAppPrefix))
      // A site behind a proxy links to its public name, which need not be the one that was called.
      .map(
        ([id, { name, vApp, createdAt }]) =>
          `<${isProvider ? "Admin" : ""}VMRecord name="${name}" containerName="${vApp}" dateCreated="${new Date(createdAt).toISOString()}" isVAppTemplate="false" status="POWERED_ON" href="https://vcd.invalid/api/vApp/${id}"/>`,
      );
    return xml(
      200,
      `<QueryResultRecords ${NAMESPACE} name="vm" page="1" total="${records.length}">${records.join("")}</QueryResultRecords>`,
    );
  }

  function nicsOf({ nics }: TenantVm): Reply {
    const connections = nics.map(
      ({ address, mac }, index) => `<NetworkConnection network="nodes" needsCustomization="false">
        <NetworkConnectionIndex>${index}</NetworkConnectionIndex>${address ? `<IpAddress>${address}</IpAddress>` : ""}
        <IsConnected>true</IsConnected><MACAddress>${mac}</MACAddress><IpAddressAllocationMode>POOL</IpAddressAllocationMode>
      </NetworkConnection>`,
    );
    const primary = `<PrimaryNetworkConnectionIndex>${nics.length - 1}</PrimaryNetworkConnectionIndex>`;
    return xml(
      200,
      `<NetworkConnectionSection ${NAMESPACE}>${primary}${connections.join("")}</NetworkConnectionSection>`,
    );
  }

  const server = await localServer(({ method, url, headers, body }) => {
    if (url.pathname === "/api/versions") {
      const listed = [...versions].map(
        ([version, deprecated]) =>
          `<VersionInfo deprecated="${deprecated}"><Version>${version}</Version></VersionInfo>`,
      );
      return xml(
        200,
        `<SupportedVersions xmlns="http://www.vmware.com/vcloud/versions">${listed.join("")}</SupportedVersions>`,
      );
    }
    if (method === "POST" && url.pathname === `/oauth/${isProvider ? "provider" : `tenant/${org}`}/token`) {
      const form = new URLSearchParams(body);
      if (form.get("grant_type") !== "refresh_token" || form.get("refresh_token") !== apiToken)
        return [400, '{"error":"invalid_grant"}'];
      const bearer = randomUUID();
      bearers.add(`Bearer ${bearer}`);
      return [200, JSON.stringify({ access_token: bearer, token_type: "Bearer", expires_in: 2592000 })];
    }
    if (!bearers.has(headers.authorization)) return error(401, "This operation is denied.");
    if (!versions.has(headers.accept.split("version=")[1]))
      return error(406, "The request has invalid accept header");
    if (url.pathname === "/api/query") return query(url);
    const vm = vms.get(/^\/api\/vApp\/([^/]+)\/networkConnectionSection\/?$/.exec(url.pathname)?.[1]);
    return vm
      ? nicsOf(vm)
      : error(403, "Either you need some or all of the following rights, or the target entity is invalid.");
  });

  return Object.assign(server, {
    config: { url: server.url, org, apiToken },
    /** Gives the function that deletes it. */
    addVm(vm: TenantVm) {
      const id = `vm-${randomUUID()}`;
      vms.set(id, { createdAt: Date.now(), ...vm });
      return () => vms.delete(id);
    },
    versions,
    endSessions: () => bearers.clear(),
  });
}
