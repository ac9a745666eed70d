import { kubemend } from "../../lab/harness/kubemend.ts";
import { startLab } from "../../lab/harness/lab.ts";
import { onHost } from "../../lab/network/overlay-faults.ts";
import { installCalico } from "../../lab/stand-ins/calico/install.ts";
import { againstOnePod } from "../one-pod.ts";

const FAULTS = {
  "A whole diagnosis of three nodes, of which one drops forwarded packets": onHost(
    "n2",
    "forward",
    () => "drop",
  ),
  "The same, where it drops the tunnel's port": onHost("n2", "input", () => "udp dport 4789 drop"),
};

export async function measure(using) {
  const lab = await using(startLab());
  await installCalico(lab);
  async function diagnose() {
    const [{ verdict, subject, summary }] = (await kubemend(lab, ["diagnose", "--json"])).json().findings;
    if (verdict !== "fault" || subject.name !== "n2") throw new Error(`The diagnosis said: ${summary}`);
  }
  const rows = [];
  for (const [work, { inject, heal }] of Object.entries(FAULTS)) {
    await inject({ lab });
    rows.push({ work, atMost: 5, ...(await againstOnePod(lab, diagnose)) });
    await heal({ lab });
  }
  return rows;
}
