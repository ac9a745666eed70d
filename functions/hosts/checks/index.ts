import type { Config } from "../../../shared/config/schema.ts";
import type { Check } from "../../../shared/domain/check.ts";
import { checkConnections } from "../../notices/check.ts";
import { checkCertificate } from "./certificate.ts";
import { checkFleet } from "./fleet.ts";
import { checkStorage } from "./storage.ts";
import { checkVmware } from "./vmware.ts";

const CHECKS = [checkCertificate, checkStorage, checkFleet, checkVmware, checkConnections];

/** Tries all that the config names. It repairs nothing and sends no notice. */
export async function* checkEverything(config: Config): AsyncIterable<Check> {
  for (const checks of CHECKS) yield* checks(config);
}
