// How Felix settles VXLANEnabled, after felix/config/config_params.go and felix/calc/encapsulation_resolver.go.
import type { Kube } from "../../harness/kube.ts";
import { calicoSelector } from "./selector.ts";

const usesTunnel = (mode?: string) => mode === "Always" || mode === "CrossSubnet";

function atLeast(version: string, minor: number) {
  return Number(version.split(".")[1]) >= minor;
}

/** The environment that the pod's container got when it started, by upper-case name. */
export async function podEnvironment(kube: Kube, pod): Promise<Record<string, string>> {
  const { env = [], envFrom = [] } = pod.spec.containers[0];
  const data = async ({ name }) =>
    (await kube.get(`/api/v1/namespaces/${pod.metadata.namespace}/configmaps/${name}`))?.data ?? {};
  const values = {};
  for (const { configMapRef } of envFrom) Object.assign(values, configMapRef && (await data(configMapRef)));
  for (const { name, value, valueFrom } of env) {
    const reference = valueFrom?.configMapKeyRef;
    values[name] = reference ? (await data(reference))[reference.key] : value;
  }
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name.toUpperCase(), value]));
}

function explicitSetting({ env, version, node, configurations }): boolean | undefined {
  const text = env.FELIX_VXLANENABLED;
  if (text) {
    if (/^(true|1|yes|y|t)$/i.test(text)) return true;
    // Any other word hides the lower layers, and counts as unset.
    return /^(false|0|no|n|f)$/i.test(text) ? false : undefined;
  }
  const named = (name: string) => configurations.find(({ metadata }) => metadata.name === name);
  const selected = configurations
    .filter(
      ({ spec }) =>
        atLeast(version, 32) && spec?.nodeSelector && calicoSelector(spec.nodeSelector)(node.metadata.labels),
    )
    .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
  return [named(`node.${node.metadata.name}`), selected[0], named("default")]
    .map((layer) => layer?.spec?.vxlanEnabled)
    .find((value) => value !== undefined);
}

export function felixSettings({ env, version, node, configurations, pools: all }) {
  const pools = all.filter(({ spec }) => !spec.cidr.includes(":"));
  const vxlanPool = pools.some(({ spec }) => usesTunnel(spec.vxlanMode));
  return {
    vxlanPool,
    // The IPv6 tunnel follows its pools alone.
    vxlanPool6: all.some((pool) => !pools.includes(pool) && usesTunnel(pool.spec.vxlanMode)),
    ipipPool: pools.some(({ spec }) => usesTunnel(spec.ipipMode)),
    crossSubnet: pools.some(({ spec }) => [spec.vxlanMode, spec.ipipMode].includes("CrossSubnet")),
    vxlanEnabled:
      explicitSetting({ env, version, node, configurations }) ?? (atLeast(version, 23) && vxlanPool),
    vxlanMtu: Number(env.FELIX_VXLANMTU) || 1450,
    ipipMtu: Number(env.FELIX_IPINIPMTU) || 1480,
  };
}
