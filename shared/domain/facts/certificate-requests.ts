import { z } from "zod";
import { defineFact } from "../evidence.ts";

export const KUBELET_SERVING = "kubernetes.io/kubelet-serving";
export const KUBELET_CLIENT = "kubernetes.io/kube-apiserver-client-kubelet";

/** What a PKCS #10 request asks to have signed. */
export const Requested = z.object({
  commonNames: z.array(z.string()),
  organizations: z.array(z.string()),
  dnsNames: z.array(z.string()),
  addresses: z.array(z.string()),
  /** Any other part of the subject, kind of name, attribute or extension. A kubelet asks for none. */
  extras: z.array(z.string()),
});
export type Requested = z.infer<typeof Requested>;

export const CertificateRequest = z.object({
  name: z.string(),
  uid: z.string(),
  createdAt: z.number(),
  signer: z.string(),
  /** Who sent it, as the API server authenticated them. */
  username: z.string(),
  groups: z.array(z.string()),
  usages: z.array(z.string()),
  /** `unsigned` is approved, with no certificate yet. */
  state: z.enum(["pending", "unsigned", "issued", "refused"]),
  /** Null when it cannot be decoded. */
  requested: Requested.nullable(),
});
export type CertificateRequest = z.infer<typeof CertificateRequest>;

/** Those for the kubelets' two signers, oldest first. */
export const certificateRequests = defineFact({
  name: "certificate-requests",
  args: z.void(),
  value: z.array(CertificateRequest),
  describe: () => "the kubelets' certificate requests",
});
