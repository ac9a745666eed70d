// The actions that work on a node, in a real shell. test/support/engine/sandboxed-host.ts says what stands in.

import { createHash } from "node:crypto";
import { hostNetworkActions } from "../../functions/actions/host-network.ts";
import { nodeHealthActions } from "../../functions/actions/node-health.ts";
import { unitActions } from "../../functions/actions/units.ts";
import { absent } from "../../shared/domain/evidence.ts";
import {
  DROP_INS,
  setChecksumOffload,
  setFilesAside,
  setSysctl,
  unmanageDevices,
} from "../../shared/domain/steps/host-network.ts";
import { reclaimDisk } from "../../shared/domain/steps/node-health.ts";
import { restartUnit, startUnit } from "../../shared/domain/steps/units.ts";
import { sandboxedHost } from "../support/engine/sandboxed-host.ts";
import { actionContract, hasItsCases } from "./actions.suite.ts";

const actions = [...hostNetworkActions, ...unitActions, ...nodeHealthActions];
const node = "n1";

hasItsCases("actions-shell.test.ts");

function onHost(step, files, { title = step.action, edit, refuse, undoneTo } = {}) {
  const action = actions.find(({ name }) => name === step.action);
  function arrange() {
    const host = sandboxedHost(files);
    const failHalfWay = () => {
      host.write(`bin/refuse-${refuse}`, "");
      return {};
    };
    return {
      step,
      shell: host,
      kube: { get: async () => absent },
      state: host.contents,
      edits: edit && [() => host.write(...edit)],
      failHalfWay: refuse && failHalfWay,
    };
  }
  actionContract(title, action, arrange, { undoneTo });
}

const FORWARD = "/proc/sys/net/ipv4/ip_forward";
onHost(
  setSysctl({ node, key: "net/ipv4/ip_forward", from: 0, to: 1 }),
  { [FORWARD]: "0" },
  { edit: [FORWARD, "2"] },
);

const key = "net/bridge/bridge-nf-call-iptables";
onHost(
  setSysctl({ node, key, from: null, to: 1, module: "br_netfilter" }),
  { [FORWARD]: "1" },
  {
    title: "set-sysctl, with a module that stays loaded",
    undoneTo: (before) => ({ ...before, [`/proc/sys/${key}`]: "0" }),
  },
);

onHost(setChecksumOffload({ node, device: "flannel.1", on: false }), { "/offload": "on" });

const folder = "/etc/cni/net.d";
const file = (name) => ({ name, sha256: createHash("sha256").update(name).digest("hex") });
const both = { [`${folder}/a.conf`]: "a.conf", [`${folder}/b.conf`]: "b.conf" };
onHost(setFilesAside({ node, folder, files: [file("a.conf"), file("b.conf")] }), both, { refuse: "b.conf" });
onHost(setFilesAside({ node, folder, files: [file("a.conf")] }), both, {
  title: "set-files-aside, of a file that is written anew",
  edit: [`${folder}/a.conf`, "another's"],
});

onHost(
  unmanageDevices({ node, manager: "NetworkManager", patterns: ["cali*"] }),
  {},
  {
    edit: [DROP_INS.NetworkManager, "another's"],
    refuse: "reload",
  },
);

onHost(startUnit({ node, unit: "kubelet" }), { "/unit": "state=inactive run=1" });
onHost(restartUnit({ node, unit: "kubelet", invocation: "1" }), { "/unit": "state=active run=1" });
onHost(reclaimDisk({ node, what: "journal" }), { "/journal": "old lines" });
