import { z } from "zod";
import { Config } from "./schema.ts";

/** For editors and chart checks. It leaves out rules that span keys, and each playbook's own settings. */
export function configJsonSchema(): object {
  return { title: "kubemend config", ...z.toJSONSchema(Config, { io: "input", unrepresentable: "any" }) };
}
