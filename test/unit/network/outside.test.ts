import { expect, test } from "vitest";
import { GATEWAY } from "../../../functions/demo/simulation/hosts.ts";
import { Settings } from "../../../functions/playbooks/faults/outside/settings.ts";
import { parseNftTrace } from "../../../shared/clients/commands/trace-events.ts";
import { nodeResolvers } from "../../../shared/domain/facts/services.ts";
import { configMapKey } from "../../../shared/domain/facts/settings.ts";
import { networkStacks, watchedFlow } from "../../../shared/domain/facts/trace.ts";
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
const refusing = namesFail(({ address, kind }) => address === UPSTREAM && kind !== "icmp" && "refused");
const router = mix(
  reads(nodeResolvers, [GATEWAY]),
  namesFail(({ address, kind }) => address === GATEWAY && kind !== "icmp"),
);
const wantsNames = settings({ names: ["example.com"] });

testFault("outside", {
  fault: mix(site, portDropped),
  cause: "upstream-dns-down",
  expected: "escalate",
  lookAlikes: [
    ["nothing listens on the port", refusing, "healthy"],
    ["it refuses, and names must resolve", mix(refusing, wantsNames), "escalate"],
    ["it is the gateway, which serves no DNS", router, "healthy"],
    ["it is the gateway, and names must resolve", mix(router, wantsNames), "escalate"],
    [
      "a dedicated resolver is silent beside the gateway",
      mix(
        reads(nodeResolvers, [GATEWAY, UPSTREAM]),
        namesFail(({ kind, address }) => kind !== "icmp" && [GATEWAY, UPSTREAM].includes(address)),
      ),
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

test("it names a resolver that refuses only the pods", async () => {
  const { summary } = await outsideOf(
    namesFail((check) => podsOut(check) && "name" in check && "server-error"),
  );
  expect(summary).toContain(
    `${UPSTREAM} answers the nodes, and gives their pods an error for the same queries`,
  );
});

test("it names the resolver that does not answer", async () => {
  expect((await outsideOf(portDropped)).summary).toContain(
    `The upstream resolver ${UPSTREAM} does not answer`,
  );
});

test.each([
  [`${UPSTREAM} refuses the port`, refusing],
  [`${GATEWAY} is a node's gateway`, router],
])("it warns that %s", async (words, piece) => {
  expect((await outsideOf(piece)).warnings).toEqual([expect.stringContaining(words)]);
});

const PROBE = "10.128.2.10";
const targetLost = mix(
  target,
  drops((check) => podsOut(check) && check.address === TARGET && check.from === "n2"),
  has({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "probe", namespace: "kube-system", labels: { "kubemend.io/access": "pod-network" } },
    spec: { nodeName: "n2" },
    status: { phase: "Running", podIP: PROBE, podIPs: [{ ip: PROBE }] },
  }),
);

// A STAND-IN for the output of `nft monitor trace`: the packet leaves the pod, and a rule on its node drops it.
function droppedOnNode() {
  const packet = `packet: ip saddr ${PROBE} ip daddr ${TARGET} ip ttl 64 ip length 60 tcp sport 40000 tcp dport 443`;
  const passes = (...chains) =>
    chains.flatMap((chain) =>
      [packet, "policy accept"].map((rest) => `trace id a inet kubemend_trace_t ${chain} ${rest}`),
    );
  const inPod = passes("output_start", "output_end", "postrouting_start", "postrouting_end");
  const onNode = [
    ...passes("prerouting_start", "prerouting_end", "forward_start"),
    `trace id a inet wall out ${packet}`,
    "trace id a inet wall out rule tcp dport 443 drop (verdict drop)",
  ];
  const stack = (pod, pid, local) => ({
    ...{ pod, pid, listeners: [], hosts: [], resolver: { nameservers: [], search: [], ndots: 1 } },
    devices: [{ ifindex: 2, ifname: "eth0", mtu: 1500, flags: ["UP"], addr_info: [{ local }] }],
  });
  return mix(
    reads(networkStacks, [stack("", 0, "198.18.0.12"), stack(PROBE, 7, PROBE)]),
    reads(watchedFlow, ({ places }) => ({
      sent: [{ port: 40_000, outcome: "silent" }],
      sightings: places.map(({ pid }) => ({ visits: parseNftTrace(pid ? inPod : onNode, "t") })),
    })),
  );
}

test("it traces the target that a pod misses, and names the rule", async () => {
  const finding = await outsideOf(targetLost, droppedOnNode());
  expect(finding).toMatchObject({ cause: "outside-unreachable", trace: { drop: { node: "n2" } } });
  expect(finding.evidence[0]).toContain("tcp dport 443 drop");
  expect(finding.instructions.join()).not.toContain("kubemend trace");
});

test("where no trace can be made, the fault stands, with the command", async () => {
  const finding = await outsideOf(targetLost, cannotRead(networkStacks));
  expect(finding).toMatchObject({ verdict: "fault", cause: "outside-unreachable" });
  expect(finding.instructions.join()).toContain(`kubemend trace pod/NAMESPACE/NAME ${TARGET}:443`);
});

test.each([
  ["Calico", nat(false), "has natOutgoing: false", "IPPool", /^spec.natOutgoing true/],
  [
    "Flannel",
    other(agents("kube-flannel", { args: ["--kube-subnet-mgr"] })),
    "without --ip-masq",
    "DaemonSet",
    /containers\[kube-flannel\].args --ip-masq$/,
  ],
  ["Flannel", other(agents("kube-flannel", { args: ["--ip-masq"] })), "their pods do not$", "Cluster"],
  [
    "Cilium",
    other(agents("cilium"), configMap("cilium-config", { "enable-ipv4-masquerade": "false" })),
    "enable-ipv4-masquerade",
    "ConfigMap",
    /^data.enable-ipv4-masquerade true/,
  ],
  [
    "Antrea",
    other(agents("antrea-agent"), configMap("antrea-config", { "antrea-agent.conf": "noSNAT: true\n" })),
    "noSNAT: true",
    "ConfigMap",
    /^data.antrea-agent.conf.noSNAT false$/,
  ],
  [
    "Antrea",
    other(agents("antrea-agent"), configMap("antrea-config", { "antrea-agent.conf": "#noSNAT: true\n" })),
    "their pods do not$",
    "Cluster",
  ],
])("on %s it names the setting, if that is off", async (_, cni, words, kind, fix = /^$/) => {
  const finding = await outsideOf(cni, namesFail(podsOut));
  expect(finding).toMatchObject({ summary: expect.stringMatching(words), subject: { kind } });
  expect((finding.fix ?? []).map(({ setting, value }) => `${setting} ${value}`).join()).toMatch(fix);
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
