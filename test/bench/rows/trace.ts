import { setTimeout as sleep } from "node:timers/promises";
import { probeImage } from "../../lab/harness/image.ts";
import { kubemend } from "../../lab/harness/kubemend.ts";
import { startLab } from "../../lab/harness/lab.ts";
import { echoPort, startTraffic } from "../../lab/harness/pods.ts";
import { sh } from "../../lab/harness/process.ts";
import { installCalico } from "../../lab/stand-ins/calico/install.ts";
import { compare, timed } from "../measure.ts";

const wall = (family, rule) =>
  `nft 'table ${family} wall { chain wall { type filter hook forward priority 0; ${rule}; }; }'`;

export async function measure(using) {
  const lab = await using(startLab({ nodes: 2 }));
  await installCalico(lab);
  const { pods } = await startTraffic(lab);

  async function seconds(work) {
    const ms = await timed(work);
    await lab.kubectl("delete", "pod", "one", "--ignore-not-found", "--force");
    // The kubelets take a moment to clear the pods away.
    await sleep(1500);
    return ms / 1000;
  }

  const overrides = JSON.stringify({ spec: { nodeName: "n1", hostNetwork: true } });
  const onePod = () =>
    seconds(async () => {
      await lab.kubectl("run", "one", "--image", probeImage, "--restart=Never", "--overrides", overrides);
      await lab.kubectl("wait", "--for=condition=Ready", "pod/one");
      await lab.kubectl("exec", "one", "--", "ip", "route");
    });

  const flow = ["trace", `pod/default/${pods[0].name}`, `pod/default/${pods[1].name}:${echoPort}`, "--json"];
  async function row(work, expected) {
    const ours = () =>
      seconds(async () => {
        const { result, drop } = (await kubemend(lab, flow)).json();
        const said = drop?.mechanism ?? result;
        if (said !== expected) throw new Error(`The trace said ${said}, and not ${expected}`);
      });
    const against = "Starting one pod with kubectl, and running one command in it";
    return { work, against, unit: "s", atMost: 4, ...(await compare(ours, onePod)) };
  }

  // So that kubectl's discovery cache is warm.
  await lab.kubectl("api-resources");
  await lab.node("n2").sh(wall("ip", `tcp dport ${echoPort} drop`));
  const ruled = await row("A trace between two nodes' pods, dropped by a rule", "netfilter");
  await lab.node("n2").sh("nft delete table ip wall");
  await sh(wall("bridge", "udp dport 4789 drop"));
  await using({ stop: () => sh("nft delete table bridge wall") });
  return [ruled, await row("The same, lost between the nodes, which is sent twice", "fabric")];
}
