import { absent } from "../../../../shared/domain/evidence.ts";
import { configMapKey } from "../../../../shared/domain/facts/settings.ts";
import type { Pod } from "../../../../shared/domain/facts/workloads.ts";
import { read } from "../../../../shared/domain/inquiry.ts";

/** The first `forward` of the root zone's server block. Those of other zones, such as the cache's, are by design. */
export const ROOT_FORWARD =
  /(^[ \t]*(?:dns:\/\/)?\.(?::\d+)?[ \t]*\{[\s\S]*?^[ \t]*forward[ \t]+\.[ \t]+)([^{#\r\n]*[^{#\s])/m;

export function* corefileOf({ metadata: { namespace = "" }, spec }: Pod) {
  for (const { configMap } of spec.volumes) {
    const found = configMap
      ? yield* read(configMapKey({ namespace, name: configMap.name, key: "Corefile" }))
      : absent;
    if (found !== absent && found.value !== undefined) return { metadata: found.metadata, text: found.value };
  }
  return undefined;
}
