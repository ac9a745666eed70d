import { type ServiceRoute, serviceRoutes } from "../../../shared/domain/facts/services.ts";
import { type Inquiry, readList } from "../../../shared/domain/inquiry.ts";

/** kubeadm, Kubespray, RKE2 and k3s name the Service differently, and label it alike. */
export const CLUSTER_DNS = { namespace: "kube-system", labelSelector: "k8s-app=kube-dns" };

export function* dnsService(): Inquiry<ServiceRoute | undefined> {
  // Oldest first: a cache's own "upstream" Service is added later, with the same label.
  return (yield* readList(serviceRoutes(CLUSTER_DNS))).at(-1);
}
