import type { Cni } from "../lib/adapters.ts";

export const cilium: Cni = {
  name: "Cilium",
  agent: /(^|-)cilium($|-)/,
  pluginTypes: ["cilium-cni"],
  inAlerts: /cilium/,
  replacesKubeProxy: true,
};
