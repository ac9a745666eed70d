import { kubemend } from "../../lab/harness/kubemend.ts";
import { startLab } from "../../lab/harness/lab.ts";
import { echoPort, startTraffic } from "../../lab/harness/pods.ts";
import { sh } from "../../lab/harness/process.ts";
import { installCalico } from "../../lab/stand-ins/calico/install.ts";
import { againstOnePod } from "../one-pod.ts";

const wall = (family, rule) =>
  `nft 'table ${family} wall { chain wall { type filter hook forward priority 0; ${rule}; }; }'`;

export async function measure(using) {
  const lab = await using(startLab({ nodes: 2 }));
  await installCalico(lab);
  const { pods } = await startTraffic(lab);

  const flow = ["trace", `pod/default/${pods[0].name}`, `pod/default/${pods[1].name}:${echoPort}`, "--json"];
  async function row(work, expected) {
    async function ours() {
      const { result, drop } = (await kubemend(lab, flow)).json();
      const said = drop?.mechanism ?? result;
      if (said !== expected) throw new Error(`The trace said ${said}, and not ${expected}`);
    }
    return { work, atMost: 4, ...(await againstOnePod(lab, ours)) };
  }

  await lab.node("n2").sh(wall("ip", `tcp dport ${echoPort} drop`));
  const ruled = await row("A trace between two nodes' pods, dropped by a rule", "netfilter");
  await lab.node("n2").sh("nft delete table ip wall");
  await sh(wall("bridge", "udp dport 4789 drop"));
  await using({ stop: () => sh("nft delete table bridge wall") });
  return [ruled, await row("The same, lost between the nodes, which is sent twice", "fabric")];
}
