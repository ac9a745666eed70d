import { setTimeout as sleep } from "node:timers/promises";
import { probeImage } from "../lab/harness/image.ts";
import { compare, timed } from "./measure.ts";

/** Compares `work` with the least that any tool without an agent must do. */
export async function againstOnePod(lab, work) {
  async function seconds(some) {
    const ms = await timed(some);
    await lab.kubectl("delete", "pod", "one", "--ignore-not-found", "--force");
    // The kubelets take a moment to clear the pods away.
    await sleep(1500);
    return ms / 1000;
  }
  const overrides = JSON.stringify({ spec: { nodeName: "n1", hostNetwork: true } });
  async function onePod() {
    await lab.kubectl("run", "one", "--image", probeImage, "--restart=Never", "--overrides", overrides);
    await lab.kubectl("wait", "--for=condition=Ready", "pod/one");
    await lab.kubectl("exec", "one", "--", "ip", "route");
  }
  // So that kubectl's discovery cache is warm.
  await lab.kubectl("api-resources");
  const figures = await compare(
    () => seconds(work),
    () => seconds(onePod),
  );
  return { against: "Starting one pod with kubectl, and running one command in it", unit: "s", ...figures };
}
