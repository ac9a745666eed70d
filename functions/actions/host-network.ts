import type { z } from "zod";
import { locateFiles, moveFilesAside, restoreFiles } from "../../shared/clients/commands/cni-state.ts";
import {
  readChecksumOffload,
  readDropIn,
  readNetworkSysctls,
  writeChecksumOffload,
  writeDropIn,
  writeSysctl,
} from "../../shared/clients/commands/kernel.ts";
import { sysctlName } from "../../shared/domain/facts/kernel.ts";
import { Failure } from "../../shared/domain/failure.ts";
import {
  ASIDE,
  DROP_INS,
  setChecksumOffload,
  setFilesAside,
  setSysctl,
  unmanageDevices,
} from "../../shared/domain/steps/host-network.ts";
import { listOf } from "../../shared/domain/text.ts";
import { applied, defineAction, drifted, partial, pending } from "../worker/action.ts";

const setSysctlAction = defineAction(setSysctl, {
  repeat: "harmless",
  async observe({ node, key, from, to }, { nodes }) {
    const value = (await nodes.shell({ node }).run(readNetworkSysctls))[key] ?? null;
    if (value === to) return applied();
    // With the module loaded, 0 is what its absence meant.
    if (value === from || value === (from ?? 0)) return pending();
    return drifted(`Someone else has changed ${sysctlName(key)} on ${node}, to ${value ?? "nothing"}`);
  },
  apply: ({ node, key, to, module }, { nodes }) => nodes.shell({ node }).run(writeSysctl(key, to, module)),
  undo: ({ node, key, from }, { nodes }) => nodes.shell({ node }).run(writeSysctl(key, from ?? 0)),
});

const setChecksumOffloadAction = defineAction(setChecksumOffload, {
  repeat: "harmless",
  observe: async ({ node, device, on }, { nodes }) =>
    (await nodes.shell({ node }).run(readChecksumOffload(device))) === on ? applied() : pending(),
  apply: ({ node, device, on }, { nodes }) => nodes.shell({ node }).run(writeChecksumOffload(device, on)),
  undo: ({ node, device, on }, { nodes }) => nodes.shell({ node }).run(writeChecksumOffload(device, !on)),
});

const setFilesAsideAction = defineAction(setFilesAside, {
  repeat: "conditional",
  async observe({ node, folder, files }, { nodes }) {
    const places = await nodes.shell({ node }).run(locateFiles(folder, files));
    const changed = files.find((_, index) => places[index] === "changed");
    if (changed) return drifted(`${folder}/${changed.name} on ${node} has changed since the plan was made`);
    if (!places.includes("aside")) return pending();
    return places.includes("in-place") ? partial() : applied();
  },
  async apply({ node, folder, files }, { nodes }) {
    await nodes.shell({ node }).run(moveFilesAside(folder, files));
  },
  async undo({ node, folder, files }, { nodes }) {
    const shell = nodes.shell({ node });
    await shell.run(restoreFiles(folder, files));
    const places = await shell.run(locateFiles(folder, files));
    const kept = files.filter((_, index) => places[index] === "aside").map(({ name }) => name);
    if (kept.length === 0) return;
    const reason = `Someone else has written ${listOf(kept)} in ${folder} on ${node}`;
    throw new Failure("refused", reason, `The earlier contents are in ${ASIDE}${folder}.`);
  },
  leaves: ({ node, folder, files }) => ({
    kind: "files",
    summary: `${listOf(files.map(({ name }) => name))} in ${ASIDE}${folder} on ${node}`,
  }),
});

function dropInText({ manager, patterns }: z.infer<typeof unmanageDevices.input>): string {
  const header = "# Written by kubemend: these devices belong to the CNI.";
  if (manager === "systemd-networkd") {
    return [header, "[Match]", `Name=${patterns.join(" ")}`, "[Link]", "Unmanaged=yes"].join("\n");
  }
  // "+=" keeps the devices that other files list.
  const devices = patterns.map((pattern) => `interface-name:${pattern}`);
  return [header, "[keyfile]", `unmanaged-devices+=${devices.join(";")}`].join("\n");
}

const unmanageDevicesAction = defineAction(unmanageDevices, {
  repeat: "harmless",
  async observe(input, { nodes }) {
    const { node, manager } = input;
    const text = await nodes.shell({ node }).run(readDropIn(DROP_INS[manager]));
    if (text === "") return pending();
    return text === dropInText(input)
      ? applied()
      : drifted(`${DROP_INS[manager]} on ${node} has other contents`);
  },
  apply: (input, { nodes }) =>
    nodes
      .shell({ node: input.node })
      .run(writeDropIn(input.manager, DROP_INS[input.manager], dropInText(input))),
  undo: ({ node, manager }, { nodes }) =>
    nodes.shell({ node }).run(writeDropIn(manager, DROP_INS[manager], "")),
});

export const hostNetworkActions = [
  setSysctlAction,
  setChecksumOffloadAction,
  setFilesAsideAction,
  unmanageDevicesAction,
];
