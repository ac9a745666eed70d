import { startLab } from "../harness/lab.ts";
import { leftoverThatWorks, revokedToken, tokenCheck } from "../network/cni-faults.ts";
import { both, fault, harmless, named } from "../network/fault.ts";
import { firewalld } from "../network/firewall-faults.ts";
import { addressTwin, forwardingOff, hardened, tunnelForwardingOff } from "../network/host-faults.ts";
import {
  blockedOneWay,
  blockedOnHost,
  brokenOffload,
  deviceDrift,
  inFabric,
  legacyDropPolicy,
  narrowPath,
  onlyPingsForwarded,
  peerDrift,
  strayNic,
  takeover,
} from "../network/overlay-faults.ts";
import { deletePods, networkConfig, restoreTemplate, startWorkloads } from "../network/world.ts";
import { installCalico } from "../stand-ins/calico/install.ts";
import { calicoApi, calicoObject } from "../stand-ins/calico/objects.ts";
import { defineArea } from "./case.ts";

async function start() {
  const lab = await startLab();
  const detected = new Map();
  const calico = await installCalico(lab, {
    vxlanDeviceOptions: "noudpcsum",
    detectAddress: (node, env) => (!env.IP_AUTODETECTION_METHOD && detected.get(node.name)) || node.address,
    async onPodStart(node) {
      await node.sh("mv /opt/cni/bin/calico /opt/cni/bin/calico-ptp");
      await node.write("/opt/cni/bin/calico", tokenCheck(lab.url), "755");
    },
  });
  async function restartAgents(node?: string) {
    await deletePods(lab, "calico-node", node);
    await calico.settled();
  }
  return {
    lab,
    calico,
    ...(await startWorkloads(lab)),
    tunnel: { device: "vxlan.calico", port: 4789 },
    restartAgents,
    async resync() {
      await calico.settled();
      await calico.felix.resync();
    },
    async detectAddress(node: string, address: string | undefined) {
      detected.set(node, address);
      await restoreTemplate(lab, "calico-node", "IP_AUTODETECTION_METHOD");
      await restartAgents(node);
    },
  };
}

const vxlanOff = fault("vxlan-disabled", {
  ends: "repaired",
  inject: ({ calico }) => calico.setVxlanEnabled(false),
  heal: ({ calico }) => calico.setVxlanEnabled(null),
});

const vxlanOffOn = (node: string) =>
  fault("vxlan-disabled", {
    ends: "repaired",
    async inject({ lab, calico }) {
      await lab.kube.create(calicoObject("FelixConfiguration", `node.${node}`, { vxlanEnabled: false }));
      await calico.settled();
    },
    async heal({ lab, calico }) {
      await lab.kube.delete(`${calicoApi}/felixconfigurations/node.${node}`);
      await calico.settled();
    },
  });

const narrow = narrowPath(1400);
const narrowAndRepairable = {
  ...narrow,
  ends: "repaired" as const,
  async heal(world) {
    const path = "/api/v1/namespaces/kube-system/configmaps/calico-config";
    if ((await world.lab.kube.get(path)).data.veth_mtu !== "0") {
      await world.lab.kube.patch(path, { data: { veth_mtu: "0" } });
      await world.restartAgents();
    }
    await narrow.heal(world);
  },
};

const aboutNode = (node: string, parts) => ({ ...parts, labels: { node } });

/** Calico with VXLAN, and with no kube-proxy and no DNS, which is no fault. */
export default defineArea({
  start,
  config: () => networkConfig(),
  cases: named({
    healthy: { causes: [] },
    "healthy, with an alert about a node": aboutNode("n2", { causes: [] }),
    "only the tunnel may pass between nodes": harmless(
      inFabric("strict", () => "ip protocol { icmp, tcp } drop"),
    ),
    "VXLAN off": vxlanOff,
    "VXLAN off on one node": aboutNode("n2", vxlanOffOn("n2")),
    "checksum offload on one node": brokenOffload("n1"),
    "checksum offload on every node": brokenOffload("n1", "n2", "n3"),
    "narrow path": narrowAndRepairable,
    "port blocked one way": blockedOneWay("n1", "n3"),
    "port blocked on a host": aboutNode("n2", blockedOnHost("n2")),
    "stray NIC": strayNic("n2"),
    "device bounced": aboutNode("n2", deviceDrift("n2", "bounced")),
    "device down": deviceDrift("n3", "down"),
    "device has a new MAC": deviceDrift("n1", "new MAC"),
    "wrong neighbour entry": peerDrift("n1", "n2", "neighbour"),
    "route deleted": aboutNode("n1", peerDrift("n2", "n3", "route")),
    "NetworkManager flushes the device": takeover("n1"),
    "forwarding off by a hardening file": aboutNode("n3", hardened("n3")),
    "forwarding off on the tunnel": tunnelForwardingOff("n1"),
    "address twin": addressTwin("n3"),
    "revoked token": revokedToken("n2"),
    "config of a plugin that works": leftoverThatWorks("n3"),
    "legacy FORWARD policy": legacyDropPolicy("n2"),
    "only pings forwarded": onlyPingsForwarded("n1"),
    firewalld: firewalld("n3", "10250/tcp"),
    "forwarding off and device down": both(forwardingOff("n1"), deviceDrift("n2", "down")),
    "port blocked and revoked token": both(blockedOneWay("n1", "n2"), revokedToken("n3")),
    "VXLAN off and forwarding off": both(vxlanOff, forwardingOff("n3")),
    "narrow path and FDB entry deleted": both(narrow, peerDrift("n1", "n3", "fdb")),
  }),
});
