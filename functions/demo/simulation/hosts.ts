import { createHash } from "node:crypto";
import { HOUR, iso } from "../../../shared/domain/time.ts";

export const GATEWAY = "198.18.0.1";
export const POD_RANGE = "10.128.0.0/9";

/** A simulated machine. All share one subnet, on `eth0`. */
export interface Host {
  name: string;
  address: string;
  mac: string;
  block: string;
  tunnelAddress: string;
  /** The MAC that Felix derives for its VXLAN device. */
  tunnelMac: string;
  /** That of a probe pod. Any address in `block` answers pings. */
  podAddress: string;
}

const macOf = (hex: string) => hex.match(/../g)?.join(":") ?? "";

/** The host of node `n<number>`, from 1. */
export function numberedHost(number: number): Host {
  const name = `n${number}`;
  const pods = `10.${128 + (number >> 8)}.${number & 255}`;
  return {
    name,
    address: `198.18.${Math.floor(number / 200)}.${10 + (number % 200)}`,
    mac: macOf(`005056${number.toString(16).padStart(6, "0")}`),
    block: `${pods}.0/26`,
    tunnelAddress: `${pods}.0`,
    tunnelMac: macOf(`66${createHash("sha1").update(name).digest("hex").slice(0, 10)}`),
    podAddress: `${pods}.10`,
  };
}

/** A Ready node. `n1` is the control plane. */
export function nodeOf({ name, address }: Host, annotations: Record<string, string> = {}) {
  const lastTransitionTime = iso(Date.now() - 6 * HOUR);
  const calm = ["MemoryPressure", "DiskPressure", "PIDPressure"].map((type) => ({
    type,
    status: "False",
    lastTransitionTime,
  }));
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name,
      labels: {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        ...(name === "n1" && { "node-role.kubernetes.io/control-plane": "" }),
      },
      annotations,
    },
    spec: {},
    status: {
      addresses: [{ type: "InternalIP", address }],
      conditions: [...calm, { type: "Ready", status: "True", reason: "KubeletReady", lastTransitionTime }],
      nodeInfo: {
        kubeletVersion: "v1.34.1",
        containerRuntimeVersion: "containerd://1.7.28",
        kernelVersion: "5.15.0",
        operatingSystem: "linux",
      },
    },
  };
}
