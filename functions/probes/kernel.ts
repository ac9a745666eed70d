import {
  findDeviceManager,
  findSysctlSource,
  listConntrackSources,
  readChecksumOffload,
  readConntrackPressure,
  readDriver,
  readNetworkSysctls,
} from "../../shared/clients/commands/kernel.ts";
import {
  checksumOffload,
  conntrackPressure,
  conntrackSources,
  deviceManager,
  networkSysctls,
  nicDriver,
  sysctlSource,
} from "../../shared/domain/facts/kernel.ts";
import { commandProbe } from "./command-probe.ts";

export const kernelProbes = [
  commandProbe(networkSysctls, () => readNetworkSysctls),
  commandProbe(sysctlSource, ({ key }) => findSysctlSource(key)),
  commandProbe(conntrackPressure, () => readConntrackPressure),
  commandProbe(conntrackSources, () => listConntrackSources),
  commandProbe(checksumOffload, ({ device }) => readChecksumOffload(device)),
  commandProbe(nicDriver, ({ device }) => readDriver(device)),
  commandProbe(deviceManager, ({ device }) => findDeviceManager(device)),
];
