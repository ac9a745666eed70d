import { cordonActions } from "../../actions/cordon.ts";
import { drainAction } from "../../actions/drain.ts";
import { runJobAction } from "../../actions/run-job.ts";
import { cniRolloutStandDown } from "../../playbooks/stand-downs/cni-rollout.ts";
import { cordonedStandDown } from "../../playbooks/stand-downs/cordoned.ts";
import { handsOffStandDown } from "../../playbooks/stand-downs/hands-off.ts";
import { kuredStandDown, systemUpgradeStandDown } from "../../playbooks/stand-downs/upgrades.ts";
import { windowStandDown } from "../../playbooks/stand-downs/window.ts";
import { objectFieldProbe } from "../../probes/object-field.ts";
import type { Module } from "./module.ts";

export const guardsModule: Module = {
  // The first reason is the one shown, so an upgrade is named before the cordon that it caused.
  standDowns: [
    windowStandDown,
    handsOffStandDown,
    kuredStandDown,
    systemUpgradeStandDown,
    cniRolloutStandDown,
    cordonedStandDown,
  ],
  parts: () => ({ probes: [objectFieldProbe], actions: [...cordonActions, drainAction, runJobAction] }),
};
