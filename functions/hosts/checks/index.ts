import type { Config } from "../../../shared/config/schema.ts";
import type { Check } from "../../../shared/domain/check.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import { checkConnections } from "../../notices/check.ts";
import { checkCertificate } from "./certificate.ts";
import { checkFleet } from "./fleet.ts";
import { checkStorage } from "./storage.ts";
import { checkVmware } from "./vmware.ts";

/** Tries all that the config names. It repairs nothing and sends no notice. */
export async function* checkEverything(
  config: Config,
  runbooks: readonly Playbook[] = [],
): AsyncIterable<Check> {
  yield* checkCertificate(config);
  yield* checkStorage(config);
  yield* checkFleet(config, runbooks);
  yield* checkVmware(config);
  yield* checkConnections(config);
}
