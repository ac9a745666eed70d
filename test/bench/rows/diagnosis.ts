import { kubemend } from "../../lab/harness/kubemend.ts";
import { quote, sh } from "../../lab/harness/process.ts";
import { compare, quick, timed } from "../measure.ts";
import { startPaperCluster } from "../paper-cluster.ts";

const NODES = quick ? 50 : 1000;

/** The lists that the API server saw kubemend ask for, in as few kubectl commands as selectors allow. */
function sameLists(requests) {
  const byScope = new Map();
  for (const { verb, objectRef, requestURI, responseStatus } of requests) {
    if (verb !== "list" || responseStatus.code !== 200) continue;
    const query = new URL(requestURI, "https://api").searchParams;
    const scope = [
      objectRef.namespace ? `-n ${objectRef.namespace}` : "-A",
      query.get("labelSelector") && `-l ${quote(query.get("labelSelector"))}`,
      query.get("fieldSelector") && `--field-selector ${quote(query.get("fieldSelector"))}`,
    ]
      .filter(Boolean)
      .join(" ");
    const resource = [objectRef.resource, objectRef.apiGroup].filter(Boolean).join(".");
    byScope.set(scope, (byScope.get(scope) ?? new Set()).add(resource));
  }
  return [...byScope].map(
    ([scope, resources]) => `kubectl get ${[...resources]} ${scope} -o json >/dev/null`,
  );
}

export async function measure(using) {
  const lab = await using(startPaperCluster(NODES));
  async function diagnose() {
    const { code, stdout, stderr } = await kubemend(lab, ["diagnose", "--api-only"]);
    if (code !== 0) throw new Error(`The cluster was not found healthy:\n${stdout}${stderr}`);
  }
  await diagnose();
  const script = sameLists(lab.requests()).join("\n");
  const list = () => sh(script, { env: { KUBECONFIG: lab.labKubeconfig, HOME: lab.dir } });
  await list();

  const work = `Diagnosis of a ${NODES.toLocaleString("en")}-node cluster from the API`;
  const figures = await compare(
    () => timed(diagnose),
    () => timed(list),
  );
  return [{ work, against: "Listing the same objects with kubectl", unit: "ms", atMost: 2, ...figures }];
}
