import { vmwareClients } from "../../../shared/clients/vmware/clients.ts";
import { vcenterTime } from "../../../shared/clients/vmware/vcenter-events.ts";
import type { Config } from "../../../shared/config/schema.ts";
import { type Check, check } from "../../../shared/domain/check.ts";
import { count } from "../../../shared/domain/text.ts";

export async function* checkVmware(config: Config): AsyncIterable<Check> {
  const { vcenters, nsxManagers, cloudDirectors } = vmwareClients(config);
  for (const { host, visit } of vcenters) {
    yield check(`vCenter ${host}`, () => visit(vcenterTime).then(() => "signed in"));
  }
  for (const { host, alarms } of nsxManagers) {
    yield check(
      `NSX ${host}`,
      async () => `signed in, and it has ${count((await alarms()).length, "alarm")}`,
    );
  }
  for (const director of cloudDirectors)
    yield check(`Cloud Director ${director.name}`, () => director.check().then(() => "signed in"));
}
