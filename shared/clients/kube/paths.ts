import { Failure } from "../../domain/failure.ts";
import type { ApiRequest } from "./api.ts";

export interface Location {
  apiVersion: string;
  plural: string;
  namespace?: string;
  name?: string;
  subresource?: string;
}

/** Names come from alerts and people, and must not lead to another path. */
function segment(text: string): string {
  if (!["", ".", ".."].includes(text) && !/[/%]/.test(text)) return encodeURIComponent(text);
  throw new Failure("refused", `"${text}" cannot be the name of a Kubernetes object`, "Check the name.");
}

export function requestFor(verb: string, at: Location): Pick<ApiRequest, "intent" | "path"> {
  const { apiVersion, plural, namespace, name, subresource } = at;
  const group = apiVersion.includes("/") ? apiVersion.split("/")[0] : undefined;
  const below = [...(namespace ? ["namespaces", namespace] : []), plural, name, subresource];
  const segments = [...apiVersion.split("/"), ...below.filter((part) => part !== undefined)];
  return {
    path: `/${group ? "apis" : "api"}/${segments.map(segment).join("/")}`,
    intent: { verb, group, namespace, name, resource: subresource ? `${plural}/${subresource}` : plural },
  };
}

const RESOURCE_PATH =
  /^\/(?:api|apis\/([^/]+))\/[^/]+\/(?:namespaces\/([^/]+)\/)?([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?/;

/** What RBAC makes of a GET of this path. */
export function intentOf(path: string): ApiRequest["intent"] {
  const [, group, namespace, plural, name, subresource] = RESOURCE_PATH.exec(path) ?? [];
  if (!plural) return { verb: "get", resource: path };
  const resource = subresource ? `${plural}/${subresource}` : plural;
  return { verb: name ? "get" : "list", group, namespace, name, resource };
}
