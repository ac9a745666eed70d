import { SigningRequest, stateOf } from "../../shared/clients/kube/certificate-requests.ts";
import { absent } from "../../shared/domain/evidence.ts";
import {
  certificateRequests,
  KUBELET_CLIENT,
  KUBELET_SERVING,
} from "../../shared/domain/facts/certificate-requests.ts";
import { defineProbe } from "../worker/probe.ts";

const RESOURCE = { groups: ["certificates.k8s.io"], plural: "certificatesigningrequests" };

export const certificateRequestsProbe = defineProbe(certificateRequests, "api", async (_, { kube }) => {
  const found = await kube.list(RESOURCE, SigningRequest);
  if (found === absent) return absent;
  // The ASN.1 library takes a while to load, and most commands never need it.
  const { readCertificateRequest } = await import("../../shared/clients/pkcs10.ts");
  return found
    .filter(({ spec }) => spec.signerName === KUBELET_SERVING || spec.signerName === KUBELET_CLIENT)
    .map((request) => {
      const { metadata, spec } = request;
      return {
        name: metadata.name,
        uid: metadata.uid,
        createdAt: Date.parse(metadata.creationTimestamp),
        signer: spec.signerName,
        username: spec.username,
        groups: spec.groups,
        usages: spec.usages,
        state: stateOf(request),
        requested: readCertificateRequest(Buffer.from(spec.request, "base64").toString()),
      };
    })
    .sort((a, b) => a.createdAt - b.createdAt);
});
