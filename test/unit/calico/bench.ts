import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { calicoModule } from "../../../functions/hosts/modules/calico.ts";
import { MissingProgram } from "../../../shared/clients/node-shell.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { workbench } from "../../support/simulated-diagnosis.ts";

export const CALICO = "crd.projectcalico.org/v1";
export const AGENTS = "kube-system/calico-node";

/** A simulated cluster, and one playbook to try on it. */
export function benchFor(playbook, options = {}, circumstances = {}) {
  const cluster = simulateCluster(options);
  const parts = { ...calicoModule.parts(), playbooks: playbook ? [playbook] : [] };
  return { cluster, objects: cluster.objects, ...workbench(cluster, parts, circumstances) };
}

export const forbid = (plural) => (cluster) =>
  cluster.kube.before.push((request) => {
    if (request.plural === plural)
      throw new Failure("denied", `Cannot list ${plural}: forbidden`, `Grant "list" on ${plural}.`);
  });

export const unreachable =
  (...nodes) =>
  (cluster) =>
    cluster.commands.push(({ host }) => {
      if (nodes.includes(host?.name))
        throw new Failure("refused", "ImagePullBackOff", "Set nodeAccess.image.");
    });

export const pool = (spec) => (cluster) => cluster.objects.edit("ippools", "default-pool", { spec });

/** Changes the calico-node container of the template. */
export const agent = (change) => (cluster) => {
  const [container] = cluster.objects.find("daemonsets", AGENTS).spec.template.spec.containers;
  const containers = [{ ...container, ...change, env: [...container.env, ...(change.env ?? [])] }];
  cluster.objects.edit("daemonsets", AGENTS, { spec: { template: { spec: { containers } } } });
};

export const unready = (set, node) => (cluster) => {
  const { metadata } = cluster.objects
    .all("pods")
    .find((pod) => pod.metadata.name.startsWith(set) && pod.spec.nodeName === node);
  const conditions = [{ type: "Ready", status: "False" }];
  cluster.objects.edit("pods", `${metadata.namespace}/${metadata.name}`, { status: { conditions } });
};

/** No blocks and no tunnel annotations: each Node has a pod CIDR. */
export const hostLocalIpam = ({ objects, network }) => {
  for (const { metadata } of objects.all("blockaffinities")) objects.remove("blockaffinities", metadata.name);
  const annotations = {
    "projectcalico.org/IPv4VXLANTunnelAddr": null,
    "projectcalico.org/IPv4IPIPTunnelAddr": null,
  };
  for (const { name, block } of network.hosts.values())
    objects.edit("nodes", name, { metadata: { annotations }, spec: { podCIDR: block } });
};

export const minimalImage = (cluster) =>
  cluster.commands.push(({ argv: [program] }) => {
    if (!["ip", "bridge", "ping"].includes(program))
      throw new MissingProgram(`No ${program}`, "Use another image.");
  });
