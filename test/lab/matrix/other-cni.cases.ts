import { agentDaemonSet, rolledOut } from "../harness/daemon-set.ts";
import { isReady } from "../harness/kube.ts";
import { startLab } from "../harness/lab.ts";
import { until } from "../harness/process.ts";
import { fault, named } from "../network/fault.ts";
import { narrowPath } from "../network/overlay-faults.ts";
import { networkConfig, startWorkloads } from "../network/world.ts";
import { defineArea } from "./case.ts";

const addRoutes = (lab, node) =>
  node.sh(
    lab.nodes
      .filter((peer) => peer !== node)
      .map((peer) => `ip route replace ${peer.podBlock} via ${peer.address}`)
      .join("\n"),
  );

/** A CNI that no playbook knows: the real ptp plugin and plain routes, as kindnet sets them up. */
async function start() {
  const lab = await startLab();
  await lab.kube.create(agentDaemonSet({ name: "kindnet" }));
  await lab.onEveryNode(async (node) => {
    const ipam = { type: "host-local", subnet: node.podBlock, routes: [{ dst: "0.0.0.0/0" }] };
    const conflist = { name: "kindnet", cniVersion: "0.3.1", plugins: [{ type: "ptp", ipam }] };
    await node.write("/etc/cni/net.d/10-kindnet.conflist", JSON.stringify(conflist));
    await addRoutes(lab, node);
  });
  await rolledOut(lab, "kindnet");
  await until("the nodes to be Ready", async () => (await lab.kube.list("/api/v1/nodes")).every(isReady));
  return { lab, ...(await startWorkloads(lab)) };
}

export default defineArea({
  start,
  config: () => networkConfig(),
  cases: named({
    healthy: { causes: [] },
    "narrow path": narrowPath(1300),
    "route deleted": fault("packet-dropped", {
      inject: ({ lab }) => lab.node("n1").sh(`ip route del ${lab.node("n2").podBlock}`),
      heal: ({ lab }) => addRoutes(lab, lab.node("n1")),
    }),
  }),
});
