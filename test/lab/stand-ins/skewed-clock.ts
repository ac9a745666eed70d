// A stand-in for a node whose clock is wrong, since namespaces cannot shift the wall clock. An admission
// webhook moves the time that the real kubelet writes into its Lease.
import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import type { Lab } from "../harness/lab.ts";

const configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

/** Gives a function that sets the clock right again. */
export async function skewClock(lab: Lab, node: string, offsetMs: number) {
  const { pem } = await lab.ca.issue({ subject: "/CN=skewed-clock", names: [`IP:${lab.address}`] });
  const server = createServer({ cert: pem, key: pem }, async (request, response) => {
    const review = await json(request);
    const value = new Date(Date.now() + offsetMs).toISOString().replace("Z", "000Z");
    const patch = btoa(JSON.stringify([{ op: "add", path: "/spec/renewTime", value }]));
    const answer = { uid: review.request.uid, allowed: true, patchType: "JSONPatch", patch };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ apiVersion: review.apiVersion, kind: review.kind, response: answer }));
  });
  await once(server.listen(0, lab.address).unref(), "listening");

  const name = `skewed-clock-${node}`;
  await lab.kube.post(configurations, {
    metadata: { name },
    webhooks: [
      {
        name: "clock.lab.invalid",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        failurePolicy: "Ignore",
        clientConfig: { url: `https://${lab.address}:${server.address().port}`, caBundle: btoa(lab.ca.cert) },
        rules: [
          {
            apiGroups: ["coordination.k8s.io"],
            apiVersions: ["v1"],
            resources: ["leases"],
            operations: ["UPDATE"],
          },
        ],
        matchConditions: [{ name: "node", expression: `object.metadata.name == "${node}"` }],
      },
    ],
  });
  return async () => {
    await lab.kube.delete(`${configurations}/${name}`);
    server.close();
  };
}
