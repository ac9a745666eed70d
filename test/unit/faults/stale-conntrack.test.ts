import { expect, test } from "vitest";
import { staleEntries } from "../../../functions/playbooks/lib/trace/service.ts";
import { present } from "../../../shared/domain/evidence.ts";
import { udpTranslations } from "../../../shared/domain/facts/conntrack.ts";
import { addressesWithoutRules } from "../../../shared/domain/facts/services.ts";
import { udpEntries } from "../../../shared/domain/facts/trace.ts";
import { cannotRead, DNS, DNS_PODS, edits, mix, reads, withDns } from "../../support/network-scenes.ts";
import { benchWithAll, diagnoseWithAll, testFault } from "../../support/test-fault.ts";

const GONE = "10.128.1.99";
const overUdp = edits("services", "kube-system/coredns", {
  spec: { ports: [{ port: 53, protocol: "UDP" }, { port: 53 }] },
});
/** `sends` are the times of the client's packets, in seconds from the first reading. Each sets the time-out back. */
function entries(change, { lasts = true, sends = [-1, 2] } = {}) {
  function answer({ node }, { after }) {
    const now = (after?.delayMs ?? 0) / 1000;
    const expiresIn = 30 - now + sends.findLast((at) => at <= now);
    const entry = { address: DNS, port: 53, leadsTo: GONE, flows: 1, answered: false, client: "10.128.2.7" };
    return present(node === "n2" && (lasts || !after) ? [{ ...entry, expiresIn, ...change }] : []);
  }
  return { answers: [[{ kind: udpTranslations.kind }, answer]] };
}
const IDLE = { sends: [-1] };
const untranslated = entries({ leadsTo: DNS });
const endpoints = (...all) =>
  edits("endpointslices", "kube-system/coredns", {
    endpoints: all.map(([address, ready]) => ({ addresses: [address], conditions: { ready } })),
  });

testFault("stale-conntrack", {
  fault: mix(withDns, overUdp, entries({})),
  expected: "approve",
  lookAlikes: [
    ["it is idle, as after a rollout", entries({}, IDLE), "healthy"],
    ["its client asks only every five seconds", entries({}, { sends: [-1, 4, 9] }), "approve"],
    ["the flow was never translated", mix(untranslated, reads(addressesWithoutRules, [])), "approve"],
    ["that is for want of rules", mix(untranslated, reads(addressesWithoutRules, [DNS])), "healthy"],
    [
      "nobody uses it any more",
      mix(entries({ leadsTo: DNS }, IDLE), reads(addressesWithoutRules, [])),
      "healthy",
    ],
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
    ["kube-proxy deletes it meanwhile", entries({}, { lasts: false }), "healthy"],
    ["the table cannot be read", cannotRead(udpTranslations), "not-applicable"],
  ],
  repaired: mix(withDns, overUdp, entries({ leadsTo: DNS_PODS.n1 })),
});

test("an idle entry is named in a warning", async () => {
  const { findings } = await diagnoseWithAll(mix(withDns, overUdp, entries({}, IDLE)));
  expect(findings.flatMap(({ warnings = [] }) => warnings)).toContainEqual(expect.stringContaining(GONE));
});

test.each([
  [GONE, `conntrack -D -p udp --orig-dst ${DNS} --orig-port-dst 53 --reply-src ${GONE}`],
  ["169.254.25.10", undefined],
  ["198.18.0.12", undefined],
])("a trace judges an entry that leads to %s in the same way", async (leadsTo, command) => {
  const { ask } = await benchWithAll(mix(reads(udpEntries, [{ text: "udp", leadsTo }])));
  const service = {
    object: { metadata: { namespace: "kube-system", name: "coredns" } },
    known: [DNS_PODS.n1],
  };
  const from = { node: "n2", address: "10.128.2.7" };
  const drop = await ask(staleEntries({ from, service, protocol: "udp", address: DNS, port: 53 }));
  expect(drop?.cure.at(-1).code).toBe(command);
});
