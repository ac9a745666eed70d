import { expect, test } from "vitest";
import { probePod } from "../../../shared/domain/facts/traffic.ts";
import {
  CACHE,
  DNS,
  dnsService,
  drops,
  mix,
  reads,
  withDns,
  withServices,
} from "../../support/network-scenes.ts";
import { diagnoseWithAll, testFault } from "../../support/test-fault.ts";

const resolvers = (onN3, others = CACHE) =>
  reads(probePod, ({ node }) => ({
    address: `10.128.${node[1]}.10`,
    mtu: 1450,
    nameserver: node === "n3" ? onN3 : others,
    clusterDomain: "cluster.local",
  }));
const silent = (...addresses) => drops(({ from, address }) => from === "n3" && addresses.includes(address));
const WRONG = "169.254.25.11";
const fault = mix(withDns, resolvers(WRONG), silent(WRONG));

testFault("wrong-cluster-dns", {
  fault,
  expected: "escalate",
  lookAlikes: [
    ["the address differs, and answers", silent(), "healthy"],
    ["the DNS Service fails too", silent(WRONG, DNS), "not-applicable"],
  ],
});

test.each([
  ["the node's cache answers at the usual address", fault, "wrong-cluster-dns", CACHE],
  ["the address is the usual one", mix(withDns, silent(CACHE)), "nodelocaldns-down", ""],
  [
    "there is no cache",
    mix(withServices, dnsService(), resolvers("10.96.0.11", DNS), silent("10.96.0.11")),
    "wrong-cluster-dns",
    DNS,
  ],
])("a resolver fails, and %s", async (_, piece, cause, wants) => {
  const { claims } = await diagnoseWithAll(piece);
  expect(claims.map(({ finding }) => [finding.cause, finding.detail.nodes?.[0].wants ?? ""])).toEqual([
    [cause, wants],
  ]);
});
