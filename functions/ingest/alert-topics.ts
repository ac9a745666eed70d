import type { Signal } from "../../shared/domain/signal.ts";

// What an alert is about, from its labels alone.

type Labels = Signal["labels"];

const NODE_LABELS = ["node", "nodename", "kubernetes_node"];
const COMPONENT_LABELS = [
  "job",
  "service",
  "daemonset",
  "deployment",
  "pod",
  "container",
  "app",
  "k8s_app",
  "component",
  "namespace",
];

/** Every label that decides where an alert goes. */
export const ROUTING_LABELS = [
  "alertname",
  "cluster",
  "instance",
  "kubemend",
  ...NODE_LABELS,
  ...COMPONENT_LABELS,
];

export function namedNode(labels: Labels): string | undefined {
  return NODE_LABELS.map((name) => labels[name]).find(Boolean);
}

/** The host in `instance`, without scheme, port or brackets. */
export function instanceHost(labels: Labels): string | undefined {
  // There it is the exporter's own address, which on the host network is some other node's.
  const fromStateMetrics = COMPONENT_LABELS.some((name) => labels[name]?.includes("kube-state-metrics"));
  if (!labels.instance || fromStateMetrics) return undefined;
  const authority = labels.instance.replace(/^\w+:\/\//, "").replace(/\/.*/, "");
  const [, ipv6, host] = /^(?:\[(.+)\]|([^:]+))(?::\d+)?$/.exec(authority) ?? [];
  return ipv6 ?? host ?? authority;
}

const COMPONENTS =
  /calico|tigera|typha|\bfelix|flannel|cilium|multus|\bcanal\b|\bcni\b|core ?dns|kube ?dns|node ?local ?dns|kube ?proxy/;
const TOPICS =
  /\b(dns|vxlan|ipip|ipam|bgp|overlay network|(pod|cluster|service) (network(ing)?|traffic|connectivity)|pod to pod|(cross|inter) node|between nodes)\b/;
const GENERAL = /\b(network(ing)?|connectivity|conntrack|mtu|arp|tunnel|overlay|packet loss)\b/;

// These name no component, and are often the first sign of a broken pod network.
const FIRST_SIGNS = new Set(["TargetDown", "KubeAggregatedAPIDown", "KubeletDown"]);

/** `CoreDNSDown` and `core_dns-down` both give `core dns down`. */
function words(text: string): string {
  return text
    .replace(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z])/g, "$1$2 ")
    .replace(/[^a-z\d]+/gi, " ")
    .toLowerCase()
    .replaceAll("external dns", "");
}

/** Whether its labels name a part of the cluster's network or DNS. */
export function namesNetworkComponent(labels: Labels): boolean {
  return COMPONENTS.test(words(COMPONENT_LABELS.map((name) => labels[name] ?? "").join(" ")));
}

export function isAboutNetwork({ name, summary, labels }: Signal): boolean {
  if (FIRST_SIGNS.has(name) || namesNetworkComponent(labels)) return true;
  const [title, text] = [words(name), words(`${name} ${summary}`)];
  if (COMPONENTS.test(text) || TOPICS.test(text)) return true;
  // node_exporter's alerts use these words too, and one that matched no node is about a host elsewhere.
  return GENERAL.test(title) && !(labels.instance && /^(node|host) /.test(title));
}
