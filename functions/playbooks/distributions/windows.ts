import { code } from "../../../shared/domain/advice.ts";
import { isWindows, type Node } from "../../../shared/domain/facts/nodes.ts";
import type { Distribution, NodeCommands } from "../lib/adapters.ts";
import { runs } from "./rancher.ts";

const commands = ({ metadata }: Node): NodeCommands => ({
  where: `In PowerShell on ${metadata.name}`,
  status: (service) => `Get-Service ${service}`,
  log: (service) => `Get-EventLog -LogName Application -Source ${service} -Newest 50`,
  restart: (service) => `Restart-Service ${service}`,
  askRuntime: "crictl info",
  stopContainers: (ids) => `crictl stop ${ids.join(" ")}`,
  list: (folder) => `Get-ChildItem C:${folder}`,
  diskUsage: "Get-Volume",
  freeDisk: "crictl rmi --prune",
  showClock: "w32tm /query /status",
  stepClock: "w32tm /resync",
});

/** A Windows node of any distribution. kubemend runs nothing on it, and only words its advice. */
export const windows: Distribution = {
  name: "Windows",
  matches: isWindows,
  units: (node) => (runs("rke2", node) ? { kubelet: "rke2" } : { kubelet: "kubelet", runtime: "containerd" }),
  noShell: true,
  cniConfigFolder: () => "/etc/cni/net.d",
  crictl: ["crictl"],
  commands,
  openPort: (port, protocol) => [
    code(
      `New-NetFirewallRule -DisplayName Kubernetes -Protocol ${protocol} -LocalPort ${port} -Action Allow`,
    ),
  ],
  fixes: {},
};
