import type { KubeReader } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { Node } from "../../shared/domain/facts/nodes.ts";
import { distributionOf } from "../playbooks/distributions/index.ts";

/** It is worked out when it runs, so that no stored plan names a program. */
export async function crictlOn(kube: KubeReader, name: string): Promise<string[]> {
  const node = await kube.get({ groups: [""], plural: "nodes" }, { name }, Node);
  return distributionOf(node === absent ? [] : node).crictl;
}
