import { udpTranslations } from "../../../shared/domain/facts/conntrack.ts";
import { addressesWithoutRules } from "../../../shared/domain/facts/services.ts";
import { cannotRead, DNS, DNS_PODS, edits, mix, reads, withDns } from "../../support/network-scenes.ts";
import { testFault } from "../../support/test-fault.ts";

const GONE = "10.128.1.99";
const overUdp = edits("services", "kube-system/coredns", {
  spec: { ports: [{ port: 53, protocol: "UDP" }, { port: 53 }] },
});
const entries = (change, lasts = true) =>
  reads(udpTranslations, ({ node }, again) =>
    node === "n2" && (lasts || !again)
      ? [
          {
            address: DNS,
            port: 53,
            leadsTo: GONE,
            flows: 1,
            answered: false,
            client: "10.128.2.7",
            expiresIn: again ? 26 : 29,
            ...change,
          },
        ]
      : [],
  );
const untranslated = entries({ leadsTo: DNS, expiresIn: 29 });
const endpoints = (...all) =>
  edits("endpointslices", "kube-system/coredns", {
    endpoints: all.map(([address, ready]) => ({ addresses: [address], conditions: { ready } })),
  });

testFault("stale-conntrack", {
  fault: mix(withDns, overUdp, entries({})),
  expected: "approve",
  lookAlikes: [
    ["the flow was never translated", mix(untranslated, reads(addressesWithoutRules, [])), "approve"],
    ["that is for want of rules", mix(untranslated, reads(addressesWithoutRules, [DNS])), "healthy"],
    ["nobody uses it any more", mix(entries({ leadsTo: DNS }), reads(addressesWithoutRules, [])), "healthy"],
    [
      "something on the node answers at the Service's address",
      entries({ leadsTo: DNS, answered: true }),
      "healthy",
    ],
    ["it leads to an endpoint", entries({ leadsTo: DNS_PODS.n1 }), "healthy"],
    ["it leads to an endpoint that is ending", endpoints([DNS_PODS.n1, true], [GONE, false]), "healthy"],
    ["no endpoint is ready to take the flow", endpoints([DNS_PODS.n1, false]), "healthy"],
    ["a rule sends it to the node's cache", entries({ leadsTo: "169.254.25.10" }), "healthy"],
    ["the Service has no such port", entries({ port: 54 }), "healthy"],
    ["kube-proxy deletes it meanwhile", entries({}, false), "healthy"],
    ["the table cannot be read", cannotRead(udpTranslations), "not-applicable"],
  ],
  repaired: mix(withDns, overUdp, entries({ leadsTo: DNS_PODS.n1 })),
});
