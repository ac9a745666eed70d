import type { Cni } from "../lib/adapters.ts";

export const antrea: Cni = {
  name: "Antrea",
  agent: /(^|-)antrea-agent($|-)/,
  pluginTypes: ["antrea"],
  inAlerts: /antrea/,
  replacesKubeProxy: true,
};
