import type { KnownError } from "./known-error.ts";

export const controlPlane: KnownError[] = [
  {
    id: "etcd-refuses-certificate",
    match:
      /createTransport failed to connect to \{Addr: "(?<address>[^"]+)".*(?:authentication handshake failed|remote error: tls)/,
    cause: "the TLS handshake with etcd at <address> fails",
    cure: "Check the dates and the issuer of the API server's --etcd-certfile and of etcd's own certificate, and that --etcd-cafile is etcd's CA.",
  },
  {
    id: "etcd-unreachable",
    match: /createTransport failed to connect to \{Addr: "(?<address>[^"]+)"(?!.*dial tcp: lookup )/,
    cause: "etcd does not answer at <address>",
    cure: "Start etcd if it is down. If it listens elsewhere, correct the API server's --etcd-servers.",
  },
  {
    id: "etcd-servers-unset",
    match: /--etcd-servers must be specified/,
    cause: "the API server is not told where etcd is",
    cure: "Put --etcd-servers back into its manifest.",
  },
  {
    id: "storage-timeout",
    match: /error creating storage factory|Unable to create storage backend/,
    cause: "the API server gets no answer from etcd",
    cure: "Check that etcd runs and has quorum, and the API server's --etcd-servers.",
    vague: true,
  },
  {
    id: "encryption-key-missing",
    match: /no matching (?:prefix|key was) found|unable to transform key|failed to decrypt/,
    cause: "stored objects are encrypted with a key that this API server lacks",
    cure: "Put the earlier key or provider back into the file of --encryption-provider-config, on every API server.",
  },
  {
    id: "encryption-config-invalid",
    match:
      /error (?:while parsing file|(?:opening|reading|decoding) encryption provider configuration)|secret is not of the expected length/,
    cause: "the API server cannot load its encryption config",
    cure: "Correct the file of --encryption-provider-config, and check that the static pod mounts it. An AES key is 16, 24 or 32 bytes, in base64.",
  },
  {
    id: "audit-policy-invalid",
    match: /loading audit policy file/,
    cause: "the API server cannot load its audit policy",
    cure: "Correct the file of --audit-policy-file, and check that the static pod has a volume and a mount for it.",
  },
  {
    id: "audit-log-unwritable",
    match: /ensureLogFile: /,
    cause: "the API server cannot open its audit log",
    cure: "Correct --audit-log-path, and mount its folder into the static pod for writing.",
  },
  {
    id: "admission-plugin-unknown",
    match: /(?:enable|disable)-admission-plugins plugin "(?<name>[^"]+)" is unknown|unknown admission plugin/,
    cause: "the API server is given an admission plugin that this version lacks",
    cure: "Take the plugin that the line names out of --enable-admission-plugins or --disable-admission-plugins.",
  },
  {
    id: "admission-config-invalid",
    match: /unable to read admission control configuration|couldn't init admission plugin/,
    cause: "the API server cannot load the config of its admission plugins",
    cure: "Correct the file of --admission-control-config-file, and check that the static pod mounts it and each file that it names.",
  },
  {
    id: "runtime-config-invalid",
    match: /unknown api groups |runtime-config invalid key/,
    cause: "the value of --runtime-config is not valid",
    cure: "Write it as GROUP/VERSION=true, with a group that this version has. A manifest keeps quotes, which a shell would take away.",
  },
  {
    id: "authorization-mode-unknown",
    match: /authorization-mode "(?<mode>[^"]*)" is not a valid mode/,
    cause: "<mode> is not an authorization mode",
    cure: "Correct --authorization-mode. It is usually Node,RBAC.",
  },
  {
    id: "authentication-config-invalid",
    match: /(?:invalid|failed to load) authentication configuration/,
    cause: "the API server cannot load its authentication config",
    cure: "Correct the file of --authentication-config, and check that the static pod mounts it.",
  },
  {
    id: "service-account-flags-missing",
    match:
      /service-account-(?:issuer is a required flag|signing-key-file and --service-account-issuer are required)/,
    cause: "the API server lacks the flags with which it signs service account tokens",
    cure: "Set --service-account-issuer, --service-account-key-file and --service-account-signing-key-file, as on the other API servers.",
  },
  {
    id: "service-range-invalid",
    match:
      /specified --service-cluster-ip-range is too large|service IP family .* must match public address family|error determining service IP ranges/,
    cause: "the Service range does not fit this API server",
    cure: "Correct --service-cluster-ip-range. Its first family must be that of --advertise-address.",
  },
  {
    id: "no-default-route",
    match:
      /no default routes found|[Uu]nable to find suitable network address|unable to select an IP from default routes/,
    cause: "the host has no default route, from which its address would be chosen",
    cure: "Add a default route, or name the address with --advertise-address or --node-ip.",
  },
  {
    id: "node-range-outside-cluster",
    match: /failed to mark cidr\[(?<range>[^\]]+)\].* as occupied|cidr \S+ is out the range of cluster cidr/,
    cause: "a Node's podCIDR lies outside the controller manager's --cluster-cidr",
    cure: "Put --cluster-cidr back to a range that holds every Node's podCIDR. A Node's range changes only if it is deleted and joins again.",
  },
  {
    id: "cluster-range-unset",
    match: /Must specify --cluster-cidr if --allocate-node-cidrs is set/,
    cause: "the controller manager is to give out pod ranges, and has none",
    cure: "Set --cluster-cidr to the CNI's network.",
  },
  {
    id: "node-mask-invalid",
    match:
      /mask size of cluster CIDR must be less than or equal to --node-cidr-mask-size|New CIDR set failed; the node CIDR size is too big/,
    cause: "--node-cidr-mask-size does not fit --cluster-cidr",
    cure: "Choose a node mask that is longer than the cluster's prefix, by at most 16 bits.",
  },
  {
    id: "node-ranges-used-up",
    match: /there are no remaining CIDRs left to allocate/,
    cause: "the cluster's pod range has no block left for another node",
    cure: "Widen the controller manager's --cluster-cidr, or delete Nodes that no longer exist.",
  },
  {
    id: "signing-ca-unreadable",
    match: /error reading CA cert file "(?<path>[^"]+)"/,
    cause: "the controller manager cannot read the signing CA <path>",
    cure: "Restore the CA's certificate and key, or correct --cluster-signing-cert-file and --cluster-signing-key-file.",
  },
  {
    id: "cloud-provider-removed",
    match: /unknown cloud provider|was specified, but built-in cloud providers are disabled/,
    cause: "it names a built-in cloud provider that this version lacks",
    cure: "Set --cloud-provider=external, and install the provider's cloud controller manager.",
  },
  {
    id: "leader-lease-lost",
    match: /[Ll]eader ?election lost|[Ff]ailed to renew lease/,
    cause: "it could not renew its leader lease in time",
    cure: "Look at the API server's and etcd's latency, and at the load of this node. The part exits by design when it loses the lease.",
    restartHelps: true,
    vague: true,
  },
  {
    id: "kubelet-name-unresolved",
    match: /\/containerLogs\/.*dial tcp: lookup (?<name>[\w.-]+)/,
    cause: "it cannot resolve the node's name, <name>",
    cure: "Give the API server --kubelet-preferred-address-types=InternalIP, or add <name> to the DNS that it uses.",
  },
  {
    id: "kubelet-certificate-refused",
    match: /\/containerLogs\/.*x509: /,
    cause: "it does not accept the kubelet's serving certificate",
    cure: "Issue that for the node's name and addresses, from the CA in --kubelet-certificate-authority. The kubelet asks for one if serverTLSBootstrap is on.",
  },
  {
    id: "kubelet-rejects-api-server",
    match: /asked for the client to provide credentials \( pods\/log/,
    cause: "the kubelet does not accept its client certificate",
    cure: "If other kubelets accept it, point this one's clientCAFile at the cluster's CA. If none does, give the API server a --kubelet-client-certificate from that CA that is in date.",
  },
  {
    id: "kubelet-forbids-api-server",
    match: /Forbidden \(user=(?<user>[^,]+), verb=\w+, resource(?:\(s\))?=\[?nodes/,
    cause: "the kubelet takes it for <user>, who may not use its API",
    cure: "Bind the user of its kubelet client certificate to the ClusterRole system:kubelet-api-admin. If it is anonymous, give the API server such a certificate.",
  },
  {
    id: "webhook-unreachable",
    match: /failed calling webhook "(?<name>[^"]+)"/,
    cause: "the admission webhook <name> does not answer, and fails closed",
    cure: "Bring the webhook's server back. If it cannot start without what it blocks, set its failurePolicy to Ignore until it runs.",
    run: ["kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations"],
    lasting: "Exempt the system namespaces with the webhook's namespaceSelector.",
  },
  {
    id: "admission-denied",
    match:
      /(?:admission webhook|ValidatingAdmissionPolicy) ["'](?<name>[^"']+)["'].* denied (?:the )?request/,
    cause: "the admission rule <name> denies it",
    cure: "Exempt the system namespaces from <name>, or change the object to satisfy it.",
  },
  {
    id: "aggregated-api-down",
    match: /unable to retrieve the complete list of server APIs: (?<group>[\w./-]+)/,
    cause: "the aggregated API <group> does not answer",
    cure: "Bring back the Service behind its APIService, or delete the APIService if its server is gone for good.",
    run: ["kubectl get apiservices"],
    vague: true,
  },
];
