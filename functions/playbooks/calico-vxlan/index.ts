import { z } from "zod";
import { definePlaybook } from "../../../shared/domain/playbook.ts";
import { Detail } from "./detail.ts";
import { diagnose } from "./diagnose.ts";
import { planRepair } from "./plan.ts";
import { proofTimeMs, proveRepair } from "./proof.ts";

export const calicoVxlan = definePlaybook({
  name: "calico-vxlan",
  title: "A Calico pool uses VXLAN, but Felix has it off",
  layer: "overlay",
  explains: [
    "services",
    "dns",
    "symptom",
    "tunnel-blocked",
    "tunnel-device-drift",
    "tunnel-peer-drift",
    "network-manager-takeover",
    "checksum-offload",
    "mtu-too-large",
  ],
  settings: z.strictObject({}),
  detail: Detail,
  diagnose,
  plan: planRepair,
  verify: proveRepair,
  proofTimeMs,
});
