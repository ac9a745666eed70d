import type { Signal } from "../../shared/domain/signal.ts";
import { CNI_PLUGINS } from "../playbooks/cni/index.ts";
import { COMPONENT_LABELS } from "./alert-topics.ts";

const COMPONENTS = [
  ...CNI_PLUGINS.map(({ inAlerts }) => inAlerts),
  /\bcni\b|core ?dns|kube ?dns|node ?local ?dns|kube ?proxy/,
];
const namesComponent = (text: string) => COMPONENTS.some((component) => component.test(text));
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
export function namesNetworkComponent(labels: Signal["labels"]): boolean {
  return namesComponent(words(COMPONENT_LABELS.map((name) => labels[name] ?? "").join(" ")));
}

export function isAboutNetwork({ name, summary, labels }: Signal): boolean {
  if (FIRST_SIGNS.has(name) || namesNetworkComponent(labels)) return true;
  const [title, text] = [words(name), words(`${name} ${summary}`)];
  if (namesComponent(text) || TOPICS.test(text)) return true;
  // node_exporter's alerts use these words too, and one that matched no node is about a host elsewhere.
  return GENERAL.test(title) && !(labels.instance && /^(node|host) /.test(title));
}
