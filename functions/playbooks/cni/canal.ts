import { calicoNodeSet, isCanal } from "../../../shared/domain/facts/calico.ts";
import type { Cni } from "../lib/adapters.ts";
import { calico, RENEW_TOKEN } from "./calico/index.ts";
import { flannel, flannelContainer } from "./flannel.ts";

/** Calico's plugin and policies over Flannel's overlay. */
export const canal: Cni = {
  ...flannel,
  name: "Canal",
  agent: /(^|-)canal($|-)/,
  pluginTypes: ["calico", "flannel"],
  inAlerts: /\bcanal\b/,
  find(sets) {
    const set = calicoNodeSet(sets);
    return set && (isCanal(set) || flannelContainer(set)) ? { set } : undefined;
  },
  bridged: false,
  devices: ["cali*", "flannel*"],
  tokenFile: calico.tokenFile,
  fixes: { ...flannel.fixes, "cni-token-expired": RENEW_TOKEN },
};
