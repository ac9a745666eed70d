import { Bundle } from "../../shared/domain/overview.ts";
import { redactData } from "../../shared/domain/redact.ts";

/** A bundle that is fit to attach to a ticket. `known` are the config's own secrets, from `secretsIn`. */
export function redactBundle(bundle: Bundle, known: readonly string[] = []): Bundle {
  return Bundle.parse(redactData(bundle, known));
}
