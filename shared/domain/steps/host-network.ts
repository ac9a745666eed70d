import { z } from "zod";
import { FileName, HostPath } from "../facts/cni-state.ts";
import { SysctlKey, sysctlName } from "../facts/kernel.ts";
import { DeviceName } from "../facts/traffic.ts";
import { defineStep } from "../plan.ts";
import { listOf } from "../text.ts";

const node = z.string();

/** `from` is null for a key that appears only once `module` is loaded. Undo leaves the module loaded. */
export const setSysctl = defineStep({
  name: "set-sysctl",
  input: z.strictObject({
    node,
    key: SysctlKey,
    from: z.number().int().nullable(),
    to: z.number().int(),
    module: z.literal("br_netfilter").optional(),
  }),
  risk: "safe",
  undo: "plain",
  describe: ({ node, key, from, to, module }) => ({
    summary: `${module ? `Load ${module} and set` : "Set"} ${sysctlName(key)} to ${to} on ${node}`,
    node,
    change: { path: sysctlName(key), from: from === null ? null : String(from), to: String(to) },
  }),
});

const onOff = (on: boolean) => (on ? "on" : "off");

export const setChecksumOffload = defineStep({
  name: "set-checksum-offload",
  input: z.strictObject({ node, device: DeviceName, on: z.boolean() }),
  risk: "safe",
  undo: "plain",
  describe: ({ node, device, on }) => ({
    summary: `Turn checksum offload ${onOff(on)} for ${device} on ${node}`,
    node,
    change: { path: `${device} tx-checksum-ip-generic`, from: onOff(!on), to: onOff(on) },
  }),
});

/** Files that are set aside keep their path, below this folder. */
export const ASIDE = "/var/lib/kubemend/aside";

/** Moves only files that still have these contents. Undo copies back each whose name is free. */
export const setFilesAside = defineStep({
  name: "set-files-aside",
  input: z.strictObject({
    node,
    folder: HostPath,
    files: z.array(z.strictObject({ name: FileName, sha256: z.hash("sha256") })).min(1),
  }),
  risk: "safe",
  undo: "plain",
  describe: ({ node, folder, files }) => ({
    summary: `Move ${listOf(files.map(({ name }) => name))} from ${folder} to ${ASIDE}${folder} on ${node}`,
    node,
  }),
});

export const DROP_INS = {
  NetworkManager: "/etc/NetworkManager/conf.d/90-kubemend-cni.conf",
  "systemd-networkd": "/etc/systemd/network/00-kubemend-cni.network",
};

/** Writes a drop-in that leaves these devices alone, and reloads the manager. Undo removes it. */
export const unmanageDevices = defineStep({
  name: "unmanage-devices",
  input: z.strictObject({
    node,
    manager: z.enum(["NetworkManager", "systemd-networkd"]),
    patterns: z.array(z.string().regex(/^\w[\w.-]*\*?$/)).min(1),
  }),
  risk: "approve",
  undo: "plain",
  describe: ({ node, manager, patterns }) => ({
    summary: `Tell ${manager} on ${node} to leave ${listOf(patterns)} alone, in ${DROP_INS[manager]}`,
    node,
  }),
});
