import { JOURNAL_KEPT } from "../../../shared/domain/steps/node-health.ts";
import { shellWord } from "../../../shared/domain/text.ts";
import type { Distribution } from "../lib/adapters.ts";
import { firewallCommands } from "../lib/firewall-cmd.ts";

const log = (unit: string) => `journalctl -u ${unit} -n 50`;
export const unitStatus = (unit: string) => `systemctl status ${unit}; ${log(unit)}`;

/** For a distribution whose nodes have a shell and systemd. */
export function withSystemd(crictl: string[]): Pick<Distribution, "crictl" | "commands" | "openPort"> {
  return {
    crictl,
    openPort: (port, protocol) => [
      "With firewalld, run on the nodes:",
      firewallCommands([{ opening: { port: { number: port, protocol } } }]),
    ],
    commands(node) {
      const cri = (...words: string[]) => [...crictl, ...words].map(shellWord).join(" ");
      return {
        where: `On ${node.metadata.name}`,
        status: unitStatus,
        log,
        restart: (unit) => `systemctl restart ${unit}`,
        askRuntime: cri("--timeout", "10s", "info"),
        stopContainers: (ids) => cri("stop", ...ids),
        list: (folder) => `ls ${shellWord(folder)}`,
        diskUsage: "du -xh --max-depth=2 /var | sort -h | tail",
        freeDisk: `${cri("rmi", "--prune")}\njournalctl --vacuum-size=${JOURNAL_KEPT}`,
        showClock: "chronyc tracking",
        stepClock: "chronyc makestep",
      };
    },
  };
}
