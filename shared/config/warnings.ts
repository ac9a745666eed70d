import { describePath, type KeyPath } from "./error.ts";
import { nearest } from "./explain.ts";
import type { Config } from "./schema.ts";

/** Where kubemend's own alerts belong. */
const OWN_CLUSTER = "kubemend";

function noticeFilters({ chat: { slack }, notices }: Config) {
  const at = (path: KeyPath, { clusters = [] }: { clusters?: string[] }) => ({ path, clusters });
  return [
    ...notices.routes.map((route, index) => at(["notices", "routes", index], route)),
    ...(slack ? [at(["chat", "slack"], slack)] : []),
    ...(slack?.alsoTo ?? []).map((channel, index) => at(["chat", "slack", "alsoTo", index], channel)),
  ];
}

/** What is valid, and probably not meant. A misspelt cluster on a route pages nobody, and nothing else shows it. */
export function configWarnings(config: Config): string[] {
  // The current kubeconfig and Cluster API bring clusters that the config does not list.
  if (config.clusters.length === 0 || config.clusters.some(({ clusterApi }) => clusterApi)) return [];
  const known = [...config.clusters.map(({ name }) => name), OWN_CLUSTER];
  return noticeFilters(config).flatMap(({ path, clusters }) =>
    clusters
      .filter((name) => !known.includes(name))
      .map(
        (name) =>
          `${describePath(path)} waits for notices of "${name}", which is not a configured cluster. Did you mean "${nearest(name, known)}"?`,
      ),
  );
}
