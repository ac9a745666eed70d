import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { DeviceName } from "./traffic.ts";

const OnNode = z.object({ node: z.string() });
const OnDevice = OnNode.extend({ device: DeviceName });

/** A path under /proc/sys. The dotted form is ambiguous for a device such as flannel.1. */
export const SysctlKey = z.string().regex(/^net(\/\w[\w.@-]*)+$/);

export const IP_FORWARD = "net/ipv4/ip_forward";
export const IPV6_FORWARD = "net/ipv6/conf/all/forwarding";
export const BRIDGE_NF = "net/bridge/bridge-nf-call-iptables";
export const CONNTRACK_COUNT = "net/netfilter/nf_conntrack_count";
export const CONNTRACK_MAX = "net/netfilter/nf_conntrack_max";
export const forwardingOf = (device: string): string => `net/ipv4/conf/${device}/forwarding`;

/** As sysctl(8) and its files spell a key. */
export const sysctlName = (key: string): string => key.replace(/[./]/g, (mark) => (mark === "/" ? "." : "/"));

/**
 * The keys above, and each device's forwarding switch. A key of a module that is not loaded is left out,
 * as is IPv6's on a node with no global IPv6 address.
 */
export const networkSysctls = defineFact({
  name: "network-sysctls",
  args: OnNode,
  value: z.record(z.string(), z.number()),
  describe: ({ node }) => `the network sysctls of ${node}`,
});

/** The line that wins when `sysctl --system` runs. `absent` when no file sets the key. */
export const sysctlSource = defineFact({
  name: "sysctl-source",
  args: OnNode.extend({ key: SysctlKey }),
  value: z.object({ file: z.string(), value: z.number() }),
  describe: ({ node, key }) => `the file that sets ${sysctlName(key)} on ${node}`,
});

export const conntrackPressure = defineFact({
  name: "conntrack-pressure",
  args: OnNode,
  /** `drops` counts packets and entries given up for want of room, since boot. */
  value: z.object({ drops: z.number(), availableBytes: z.number() }),
  describe: ({ node }) => `the connection-tracking drops of ${node}`,
});

/** The busiest sources in a sample of the table. */
export const conntrackSources = defineFact({
  name: "conntrack-sources",
  args: OnNode,
  value: z.array(z.object({ address: z.string(), entries: z.number() })),
  describe: ({ node }) => `who fills the connection table of ${node}`,
});

export const checksumOffload = defineFact({
  name: "checksum-offload",
  args: OnDevice,
  value: z.boolean(),
  describe: ({ node, device }) => `checksum offload on ${device} of ${node}`,
});

export const nicDriver = defineFact({
  name: "nic-driver",
  args: OnDevice,
  value: z.string(),
  describe: ({ node, device }) => `the driver of ${device} on ${node}`,
});

/** `absent` when neither NetworkManager nor systemd-networkd manages the device. */
export const deviceManager = defineFact({
  name: "device-manager",
  args: OnDevice,
  value: z.object({
    manager: z.enum(["NetworkManager", "systemd-networkd"]),
    state: z.string(),
    /** Its last lines about the device, from the past day. */
    journal: z.array(z.string()),
  }),
  describe: ({ node, device }) => `what manages ${device} on ${node}`,
});
