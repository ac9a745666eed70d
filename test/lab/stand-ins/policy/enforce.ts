// A STAND-IN for the part of Felix that enforces NetworkPolicy, and Calico's NetworkPolicy and GlobalNetworkPolicy.
// It runs in the test's process. The rules are real, and are in a table of their own on each node.
import { installCrds, minimalCrd } from "../../harness/crds.ts";
import type { Lab } from "../../harness/lab.ts";
import type { LabNode } from "../../harness/node.ts";
import { until } from "../../harness/process.ts";
import { calicoApi } from "../calico/objects.ts";
import { type Endpoint, nodeRuleset } from "./rules.ts";
import { asCalicoPolicy } from "./translate.ts";

function endpointsOf({ pods, namespaces }): Endpoint[] {
  return (
    pods
      .filter(
        ({ spec, status }) => !spec.hostNetwork && status.podIPs && !/Succeeded|Failed/.test(status.phase),
      )
      // The newest comes first, since a pod that is going may already have passed its address on.
      .toSorted(
        (a, b) =>
          b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp) ||
          a.metadata.uid.localeCompare(b.metadata.uid),
      )
      .map(({ metadata: { namespace, labels }, spec, status }) => ({
        node: spec.nodeName,
        namespace,
        labels: {
          ...labels,
          "projectcalico.org/namespace": namespace,
          "projectcalico.org/orchestrator": "k8s",
        },
        namespaceLabels: {
          ...namespaces.find(({ metadata }) => metadata.name === namespace)?.metadata.labels,
          "projectcalico.org/name": namespace,
        },
        addresses: status.podIPs.map(({ ip }) => ip),
      }))
  );
}

/** Call it once the CNI is installed. Under Calico, it also installs the CRDs of Calico's policies. */
export async function enforcePolicies(lab: Lab) {
  const watched: Record<string, string> = {
    pods: "/api/v1/pods",
    namespaces: "/api/v1/namespaces",
    kubernetes: "/apis/networking.k8s.io/v1/networkpolicies",
  };
  if (await lab.kube.get(calicoApi)) {
    const crd = (kind: string, scope?: string) => minimalCrd("crd.projectcalico.org", "v1", kind, scope);
    await installCrds(lab, [crd("GlobalNetworkPolicy"), crd("NetworkPolicy", "Namespaced")]);
    watched.global = `${calicoApi}/globalnetworkpolicies`;
    watched.namespaced = `${calicoApi}/networkpolicies`;
  }

  const seen = { pods: [], namespaces: [], kubernetes: [], global: [], namespaced: [] };
  const loaded = new Map<LabNode, string>();
  const queues = new Map<LabNode, Promise<unknown>>();

  function wanted(node: LabNode) {
    const policies = [...seen.kubernetes.map(asCalicoPolicy), ...seen.global, ...seen.namespaced];
    return nodeRuleset(node.name, node.podBlocks, endpointsOf(seen), policies);
  }

  async function load(node: LabNode) {
    const input = wanted(node);
    if (loaded.get(node) === input) return;
    await node.run(["nft", "-f", "-"], { input });
    loaded.set(node, input);
  }

  function program(node: LabNode) {
    const done = (queues.get(node) ?? Promise.resolve()).then(() => load(node));
    // `settled` reports what went wrong.
    queues.set(
      node,
      done.catch(() => loaded.delete(node)),
    );
    return done;
  }

  for (const [kind, path] of Object.entries(watched)) {
    const onChange = (items) => {
      seen[kind] = items;
      for (const node of lab.nodes) void program(node);
    };
    void lab.kube.watch(path, onChange, lab.signal);
  }

  /** Waits until every node enforces what the API holds now. Throws on a policy that the stand-in cannot follow. */
  async function settled() {
    const versions = (items) =>
      items
        .map(({ metadata }) => metadata.resourceVersion)
        .sort()
        .join();
    for (const [kind, path] of Object.entries(watched)) {
      await until(
        `the watch of ${path}`,
        async () => versions(await lab.kube.list(path)) === versions(seen[kind]),
      );
    }
    // A reboot takes the table away.
    loaded.clear();
    await Promise.all(lab.nodes.map(program));
  }
  await settled();

  return {
    settled,
    /** Creates or updates policies, and waits until they hold. */
    async apply(...policies: object[]) {
      for (const policy of policies) await lab.kube.apply(policy);
      await settled();
    },
    /** Deletes every policy. */
    async clear() {
      for (const kind of ["kubernetes", "global", "namespaced"].filter((one) => watched[one])) {
        for (const { metadata } of await lab.kube.list(watched[kind])) {
          const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : "";
          await lab.kube.delete(`${watched[kind].replace(/\/\w+$/, `${scope}$&`)}/${metadata.name}`);
        }
      }
      await settled();
    },
  };
}

export const networkPolicy = (name: string, spec: object, namespace = "default") => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name, namespace },
  spec,
});

export const defaultDeny = (namespace = "default") =>
  networkPolicy("default-deny", { podSelector: {}, policyTypes: ["Ingress", "Egress"] }, namespace);
