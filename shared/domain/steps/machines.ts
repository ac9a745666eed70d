import { z } from "zod";
import { DeviceName, GuestAddress } from "../facts/guests.ts";
import { VmRef } from "../facts/vmware.ts";
import { defineStep } from "../plan.ts";
import { describeSubject, ObjectRef } from "../target.ts";

/** The way into the guest is found anew when the step runs, so it is no part of what is approved. */
export const announceAddress = defineStep({
  name: "announce-address",
  input: z.strictObject({ guest: GuestAddress, uid: z.string(), nic: DeviceName, mac: z.string() }),
  risk: "harmless",
  undo: "needless",
  describe: ({ guest, nic, mac }) => ({
    summary: `Announce ${guest.address} at ${mac} by gratuitous ARP, from ${nic} in the guest of ${guest.machine.name}`,
  }),
});

/** Only ever for a Machine that has no Node. It is written to the management cluster. */
export const replaceMachine = defineStep({
  name: "replace-machine",
  input: z.strictObject({ machine: ObjectRef }),
  risk: "approve",
  undo: "impossible",
  describe: ({ machine }) => ({
    summary: `Delete ${describeSubject(machine)} and its VM, so that its owner creates another`,
    object: machine,
  }),
});

/** Undo shuts the guest down. */
export const powerOnVm = defineStep({
  name: "power-on-vm",
  input: z.strictObject({ vm: VmRef, node: z.string(), address: z.string().optional() }),
  risk: "approve",
  undo: "disruptive",
  describe: ({ vm, node }) => ({ summary: `Power on VM ${vm.name} (${vm.id}) in ${vm.vcenter}`, node }),
});
