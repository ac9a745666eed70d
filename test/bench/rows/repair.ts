import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { toolboxImage } from "../../lab/harness/image.ts";
import { serve } from "../../lab/harness/kubemend.ts";
import { startLab } from "../../lab/harness/lab.ts";
import { startTraffic } from "../../lab/harness/pods.ts";
import { run, until } from "../../lab/harness/process.ts";
import { installCalico } from "../../lab/stand-ins/calico/install.ts";
import { compare, timed } from "../measure.ts";

const SCRIPT = join(import.meta.dirname, "../programs/repair-vxlan.sh");

export async function measure(using) {
  const lab = await using(startLab());
  const calico = await installCalico(lab);
  const { pods } = await startTraffic(lab);
  const pings = async (...flags) =>
    (await pods[0].attempt(["ping", "-c", "1", ...flags, pods[1].address])).code === 0;
  const policy = {
    mode: "auto",
    coolDown: "0s",
    recurrence: { repairs: 100 },
    budget: { repairsPerHour: 100 },
  };
  const server = await serve(lab, { policy });

  /** The clock stops at the first answered ping between two nodes' pods. `repair` may go on after that. */
  async function outage(repair) {
    await calico.setVxlanEnabled(false);
    if (await pings("-W", "0.5")) throw new Error("Traffic flows although VXLAN is off");
    const restored = timed(() => until("traffic to flow", () => pings("-i", "0.05", "-w", "60")));
    const [ms] = await Promise.all([restored, repair()]);
    // The kubelets take a moment to clear the probe pods away.
    await sleep(1500);
    return ms / 1000;
  }

  let repairs = 0;
  const ours = () =>
    outage(async () => {
      await server.alert({ alertname: "CalicoVxlanDeviceMissing", node: "n1" });
      const repaired = async () =>
        (await server.incidents()).filter(({ status }) => status === "repaired").length;
      await until("the repair to be proved", async () => (await repaired()) > repairs);
      repairs++;
    });
  const env = { KUBECONFIG: lab.labKubeconfig, HOME: lab.dir };
  const theirs = () => outage(() => run(["bash", SCRIPT, toolboxImage], { env }));

  // So that kubectl's discovery cache is warm.
  await run(["kubectl", "api-resources"], { env });
  const work = "Alert to traffic restored, VXLAN fault in the lab";
  const against = "A shell script that makes the same checks and the same patch";
  return [{ work, against, unit: "s", atMost: 1.5, ...(await compare(ours, theirs)) }];
}
