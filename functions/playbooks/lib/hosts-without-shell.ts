import { setFilesAside, setSysctl, unmanageDevices } from "../../../shared/domain/steps/host-network.ts";
import { reclaimDisk } from "../../../shared/domain/steps/node-health.ts";
import { restartUnit, startUnit } from "../../../shared/domain/steps/units.ts";
import type { Distribution } from "./adapters.ts";
import { asInstructions, type Remediation } from "./remediation.ts";

const NEED_A_SHELL = [setSysctl, setFilesAside, unmanageDevices, startUnit, restartUnit, reclaimDisk];

/** A repair that needs the host's own programs is left to a person where the nodes have none. */
export function respectHost(remediation: Remediation, { name, noShell }: Distribution): Remediation {
  const needsShell = remediation.steps?.some((step) =>
    NEED_A_SHELL.some(({ action }) => action === step.action),
  );
  return noShell && needsShell
    ? asInstructions(remediation, [`${name} has no Linux shell, so kubemend cannot make this change.`])
    : remediation;
}
