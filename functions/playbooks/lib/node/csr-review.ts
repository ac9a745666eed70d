import type { CertificateRequest } from "../../../../shared/domain/facts/certificate-requests.ts";
import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import { listOf, plainLine } from "../../../../shared/domain/text.ts";

const SERVING_USAGES = ["digital signature", "key encipherment", "server auth"];

export const identityOf = (node: string) => `system:node:${node}`;

const isOnly = (values: string[], wanted: string) => values.length === 1 && values[0] === wanted;

const hasName = ({ status }: Node, name: string) => status.addresses.some(({ address }) => address === name);

/** Why this serving certificate must not be signed for this node. Empty when everything matches. */
export function objectionsTo(request: CertificateRequest, node: Node, everyNode: Node[]): string[] {
  const { requested, username, groups, usages } = request;
  if (!requested) return ["Its request cannot be decoded."];
  const { name } = node.metadata;
  const identity = identityOf(name);
  const names = [...requested.dnsNames, ...requested.addresses];
  const strange = names.filter((each) => !hasName(node, each));
  // A kubelet reports its own addresses, so it could claim a neighbour's.
  const taken = names.filter((each) => everyNode.some((other) => other !== node && hasName(other, each)));
  const checks: [passes: boolean, objection: string][] = [
    [username === identity && groups.includes("system:nodes"), `It was not sent by ${identity}.`],
    [
      isOnly(requested.commonNames, identity) && isOnly(requested.organizations, "system:nodes"),
      `Its subject is not O=system:nodes, CN=${identity}.`,
    ],
    [
      usages.includes("server auth") && usages.every((usage) => SERVING_USAGES.includes(usage)),
      `Its usages are ${listOf(usages)}.`,
    ],
    [names.length > 0, "It names no host or address."],
    [strange.length === 0, `It names ${listOf(strange)}, which Node ${name} does not have.`],
    [taken.length === 0, `It names ${listOf(taken)}, which another node has.`],
    [requested.extras.length === 0, `It asks for ${listOf([...new Set(requested.extras)])}.`],
  ];
  return checks.flatMap(([passes, objection]) => (passes ? [] : plainLine(objection, 300)));
}
