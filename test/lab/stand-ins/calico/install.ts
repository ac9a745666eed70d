import { installCrds } from "../../harness/crds.ts";
import { nodesReady, rolledOut } from "../../harness/daemon-set.ts";
import type { Lab } from "../../harness/lab.ts";
import { until } from "../../harness/process.ts";
import { type FelixOptions, startFelix } from "./felix.ts";
import {
  calicoApi,
  calicoConfigMap,
  calicoCrds,
  calicoDaemonSet,
  calicoImage,
  calicoObject,
  calicoRbac,
  type Encapsulation,
  poolModes,
} from "./objects.ts";

export interface CalicoOptions extends FelixOptions {
  encapsulation?: Encapsulation;
  version?: string;
  /** The spec of FelixConfiguration `default`. */
  felix?: object;
  /** More environment for calico-node. */
  env?: Record<string, string>;
}

/** Installs the stand-in Calico, and waits until every node is Ready and programmed. */
export async function installCalico(lab: Lab, options: CalicoOptions = {}) {
  const { encapsulation = "vxlan", version = "v3.32.1" } = options;
  await installCrds(lab, calicoCrds());
  const pool = { cidr: lab.podCidr, blockSize: 26, natOutgoing: false, nodeSelector: "all()" };
  const objects = [
    calicoObject("IPPool", "default-pool", { ...pool, ...poolModes(encapsulation) }),
    calicoObject("FelixConfiguration", "default", options.felix ?? { logSeverityScreen: "Info" }),
    calicoConfigMap(encapsulation),
    ...calicoRbac(),
  ];
  if (lab.ipv6) {
    const pool6 = { ...pool, cidr: lab.ipv6.podCidr, blockSize: 122, ...poolModes("vxlan") };
    objects.push(calicoObject("IPPool", "default-pool-ipv6", pool6));
  }
  for (const object of objects) await lab.kube.create(object);
  const felix = startFelix(lab, options);
  await lab.onEveryNode(async (node) => {
    await node.aliasToolbox(calicoImage(version));
    felix.manage(node);
  });
  await lab.kube.create(
    calicoDaemonSet(version, {
      ...(lab.ipv6 && { IP6: "autodetect", FELIX_IPV6SUPPORT: "true" }),
      ...options.env,
    }),
  );

  /** Waits until the pods have rolled out and Felix has acted on every change so far. */
  async function settled() {
    await rolledOut(lab, "calico-node");
    await until("Felix to settle", felix.isSettled);
  }
  await settled();
  await nodesReady(lab);

  return {
    felix,
    settled,
    /** Sets `vxlanEnabled` in FelixConfiguration `default`; null removes it. False is the VXLAN fault. */
    async setVxlanEnabled(vxlanEnabled: boolean | null) {
      await lab.kube.patch(`${calicoApi}/felixconfigurations/default`, { spec: { vxlanEnabled } });
      await settled();
    },
    async setEncapsulation(to: Encapsulation) {
      await lab.kube.patch(`${calicoApi}/ippools/default-pool`, { spec: poolModes(to) });
      await settled();
    },
  };
}
