import type { Config } from "../../config/schema.ts";
import { hostOf, type VcenterConfig } from "../../config/vmware.ts";
import { outbound } from "../outbound.ts";
import { cloudDirectorClient } from "./cloud-director.ts";
import { nsxClient } from "./nsx.ts";
import { type Session, soapSession } from "./vcenter-soap.ts";

export type Vcenter = ReturnType<typeof vcenterClient>;

function vcenterClient(config: VcenterConfig) {
  const http = outbound({ service: "vCenter", caFile: config.caFile, thumbprint: config.thumbprint });
  const openSession = () => soapSession(config, http);
  return {
    host: hostOf(config.url),
    config,
    /** For a reader that comes back every few seconds. It signs out when it stops. */
    openSession,
    /** A session for one piece of work: vCenter caps how many may be open. */
    async visit<T>(work: (session: Session) => Promise<T>): Promise<T> {
      const session = openSession();
      try {
        return await session.signedIn(() => work(session));
      } finally {
        await session.signOut();
      }
    },
  };
}

export type Vmware = ReturnType<typeof vmwareClients>;

/** Making them connects to nothing. */
export function vmwareClients(config: Pick<Config, "vcenters" | "nsxManagers" | "cloudDirectors">) {
  return {
    vcenters: config.vcenters.map(vcenterClient),
    nsxManagers: config.nsxManagers.map(nsxClient),
    cloudDirectors: config.cloudDirectors.map(cloudDirectorClient),
  };
}

/** The first answer that is not undefined. One server's failure matters only if no other has the thing. */
export async function firstThatHas<Server, T>(
  servers: Server[],
  ask: (server: Server) => Promise<T | undefined>,
): Promise<T | undefined> {
  const none = Symbol("none");
  const answers = servers.map(async (server) => (await ask(server)) ?? Promise.reject(none));
  try {
    return await Promise.any(answers);
  } catch (error) {
    const failure = error instanceof AggregateError ? error.errors.find((one) => one !== none) : error;
    if (failure) throw failure;
    return undefined;
  }
}
