import { expect, test } from "vitest";
import { GATEWAY } from "../../../functions/demo/simulation/hosts.ts";
import { Settings } from "../../../functions/playbooks/faults/outside/settings.ts";
import { nodeResolvers } from "../../../shared/domain/facts/services.ts";
import { configMapKey } from "../../../shared/domain/facts/settings.ts";
import {
  agents,
  CACHE,
  cannotRead,
  cutOff,
  drops,
  has,
  mix,
  policyOf,
  reads,
  withDns,
} from "../../support/network-scenes.ts";
import { diagnoseWithAll, testFault } from "../../support/test-fault.ts";

const [UPSTREAM, TARGET] = ["10.0.0.53", "10.0.3.4"];
const configMap = (name, data) =>
  has({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "kube-system" }, data });
const forwardsTo = (target) =>
  configMap("coredns", {
    Corefile: `.:53 {\n  kubernetes cluster.local\n  ${target && `forward . ${target}`}\n}\n`,
  });
const settings = (outside) => ({ settings: { outside } });
const nat = (natOutgoing) => ({
  arrange({ objects }) {
    for (const { metadata } of objects.all("ippools"))
      objects.edit("ippools", metadata.name, { spec: { natOutgoing } });
  },
});
const site = mix(withDns, forwardsTo("/etc/resolv.conf"), reads(nodeResolvers, [UPSTREAM]), nat(true));
const policy = policyOf("networking.k8s.io/v1", "NetworkPolicy", "kube-system");

const isForwarded = ({ address, name }) => address === CACHE && !name.includes(".svc.");
const isOutside = ({ address }) => [UPSTREAM, TARGET, GATEWAY].includes(address);
const podsOut = (check) => check.side === "pod" && isOutside(check);
/** `rule` stops other traffic than the outside names that pods look up. */
const namesFail = (rule) => drops((check) => (isForwarded(check) ? "server-error" : rule(check)));

const portDropped = namesFail(({ address, kind }) => address === UPSTREAM && kind !== "icmp");
const unreachable = namesFail(({ address }) => address === UPSTREAM);

testFault("outside", {
  fault: mix(site, portDropped),
  cause: "upstream-dns-down",
  expected: "escalate",
  lookAlikes: [
    [
      "nothing listens on the port",
      namesFail((check) => check.address === UPSTREAM && "refused"),
      "escalate",
    ],
    ["the Corefile is hidden", cannotRead(configMapKey), "escalate"],
    ["the site is air-gapped, with a resolver that it cannot reach", unreachable, "healthy"],
    [
      "the config says that names must resolve",
      mix(unreachable, settings({ names: ["example.com"] })),
      "escalate",
    ],
    [
      "a resolver on the nodes' own subnet is down",
      mix(
        reads(nodeResolvers, ["198.18.0.2"]),
        namesFail(({ address }) => address === "198.18.0.2"),
      ),
      "escalate",
    ],
    [
      "the resolver refuses every name",
      namesFail(({ address }) => address === UPSTREAM && "server-error"),
      "healthy",
    ],
    [
      "the resolver waits for one that it cannot reach",
      namesFail(({ address, name }) => address === UPSTREAM && name?.endsWith(".invalid")),
      "healthy",
    ],
    ["the Corefile forwards nothing", forwardsTo(""), "healthy"],
    ["the nodes name no resolver", reads(nodeResolvers, []), "healthy"],
    [
      "a second resolver answers",
      mix(
        forwardsTo(`${UPSTREAM} dns://10.0.0.54:5353`),
        drops(({ address }) => address === UPSTREAM),
      ),
      "healthy",
    ],
    [
      "it has passed by the second look",
      drops(
        (check) =>
          !check.again && (isForwarded(check) || check.address === UPSTREAM) && check.kind !== "icmp",
      ),
      "healthy",
    ],
    ["the nodes refuse the script", cannotRead(nodeResolvers), "not-applicable"],
    ["it is a routine patrol", { scene: { thorough: false } }, "not-applicable"],
  ],
});

testFault("outside", {
  fault: mix(site, nat(false), namesFail(podsOut)),
  cause: "masquerade-off",
  expected: "escalate",
  lookAlikes: [
    ["a cache on the host still resolves names", drops(podsOut), "escalate"],
    ["a policy exists, and the cluster's DNS is cut off too", policy, "escalate"],
    ["a policy may stop only the probe pods", mix(policy, drops(podsOut)), "healthy"],
    ["the network routes the pods' addresses", drops(() => false), "healthy"],
    ["pods miss only the gateway", drops((check) => podsOut(check) && check.address === GATEWAY), "healthy"],
    ["the nodes reach nothing either", namesFail(isOutside), "healthy"],
    [
      "the pool masquerades, and pods are only kept from the resolver",
      mix(nat(true), drops(podsOut)),
      "healthy",
    ],
  ],
});

const target = settings({ targets: [`${TARGET}:443`] });

testFault("outside", {
  fault: mix(
    site,
    target,
    drops((check) => podsOut(check) && check.address === TARGET && check.from === "n2"),
  ),
  cause: "outside-unreachable",
  expected: "escalate",
  lookAlikes: [
    ["the target is down", drops(({ address }) => address === TARGET), "healthy"],
    ["a policy may intend it", policy, "healthy"],
    ["only the cluster's DNS misses the resolver", namesFail(() => false), "escalate"],
    [
      "a hidden Corefile may forward nothing",
      mix(
        namesFail(() => false),
        cannotRead(configMapKey),
      ),
      "healthy",
    ],
    ["the node is cut off within the cluster too", mix(cutOff("n2")), "not-applicable"],
  ],
});

const outsideOf = async (...pieces) =>
  (await diagnoseWithAll(mix(site, ...pieces))).findings.find(({ playbook }) => playbook === "outside");
const other = (...pieces) => mix({ cluster: { cni: "none" } }, ...pieces);

test("it names the resolver that does not answer", async () => {
  expect((await outsideOf(portDropped)).summary).toContain(
    `The upstream resolver ${UPSTREAM} does not answer`,
  );
});

test.each([
  ["Calico", nat(false), "has natOutgoing: false", "IPPool"],
  [
    "Flannel",
    other(agents("kube-flannel", { args: ["--kube-subnet-mgr"] })),
    "without --ip-masq",
    "DaemonSet",
  ],
  ["Flannel", other(agents("kube-flannel", { args: ["--ip-masq"] })), "their pods do not$", "Cluster"],
  [
    "Cilium",
    other(agents("cilium"), configMap("cilium-config", { "enable-ipv4-masquerade": "false" })),
    "enable-ipv4-masquerade",
    "ConfigMap",
  ],
  [
    "Antrea",
    other(agents("antrea-agent"), configMap("antrea-config", { "antrea-agent.conf": "noSNAT: true\n" })),
    "noSNAT: true",
    "ConfigMap",
  ],
  [
    "Antrea",
    other(agents("antrea-agent"), configMap("antrea-config", { "antrea-agent.conf": "#noSNAT: true\n" })),
    "their pods do not$",
    "Cluster",
  ],
])("on %s it names the setting, if that is off", async (_, cni, words, kind) => {
  const finding = await outsideOf(cni, namesFail(podsOut));
  expect(finding).toMatchObject({ summary: expect.stringMatching(words), subject: { kind } });
});

test("outside the cluster it sends only to the gateway, the resolver and the target", async () => {
  const sent = new Set();
  const resolvers = reads(nodeResolvers, ["127.0.0.53", CACHE, UPSTREAM]);
  await outsideOf(
    target,
    resolvers,
    drops(({ address }) => void sent.add(address)),
  );
  const inCluster = /^(10\.(96|128)\.|198\.18\.0\.1\d|169\.254\.25\.10$)/;
  expect([...sent].filter((address) => !inCluster.test(address)).sort()).toEqual([UPSTREAM, TARGET, GATEWAY]);
});

test.each([
  "example.com:443",
  "10.0.3.0/24",
  "10.0.3.4:0",
  "127.0.0.1",
  "169.254.1.1:80",
  "[fe80::1]:80",
  "$(id)",
])("%s is no target", (text) =>
  expect(Settings.safeParse({ targets: [text] }).error.message).toContain("must be a host's address"),
);
