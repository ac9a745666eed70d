import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startWatching } from "../../shared/clients/commands/trace-watch.ts";
import { kubemend, probePods, serve, writes } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { echoes, echoPort, startPod } from "./harness/pods.ts";
import { until } from "./harness/process.ts";
import { installCalico } from "./stand-ins/calico/install.ts";
import { enforcePolicies, networkPolicy } from "./stand-ins/policy/enforce.ts";
import { startNamespaces } from "./trace/namespaces.ts";
import { DECOYS, OBSTACLES } from "./trace/obstacles.ts";

const whereOf = ({ node, direction, mechanism, owner }) => `${node} ${direction} ${mechanism} ${owner}`;

describe("in bare namespaces", () => {
  async function withDecoys({ onTestFinished }) {
    const net = await startNamespaces();
    onTestFinished(net.stop);
    await Promise.all(["n1", "n2"].map((node) => net.sh(node, DECOYS)));
    return net;
  }

  test.concurrent("rules that nobody removes end by themselves, and at once with their process", async (context) => {
    const net = await withDecoys(context);
    const marking = { id: "abc", protocol: "tcp", six: false, ports: [40_000], tunnelPorts: [4789] };
    const watch = (node) =>
      net.run(node, startWatching(marking, [{ node, pid: 0, devices: ["eth0"], bridged: false }]));
    const left = async (node) => (await net.sh(node, "nft list tables; ls /tmp")).includes("kubemend");
    await Promise.all(["n1", "n2"].map(watch));
    context.expect([await left("n1"), await left("n2")]).toEqual([true, true]);
    await net.sh(
      "n2",
      "kill -9 $(nft list ruleset | grep -q 'flags owner' && awk '$2 == 12 && $3 > 0 { print $3 }' /proc/net/netlink)",
    );
    await until(
      "the rules of n2 to go",
      async () => !(await net.sh("n2", "nft list tables")).includes("kubemend"),
    );
    await until("all to be gone", async () => !(await left("n1")) && !(await left("n2")));
  });

  test.concurrent("follows a name to its Service, and a failing node-local cache to the cluster's DNS", async (context) => {
    const net = await withDecoys(context);
    const dropOf = async (to) => (await net.trace({ to })).drop;
    await net.serveNames("server", "198.19.2.10");
    const { result, hops } = await net.trace({ to: "web.shop:80" });
    context
      .expect([result, hops[0].summary])
      .toEqual(["delivered", "web.shop is 198.18.128.5, says the resolver 198.18.128.10"]);
    context.expect(await dropOf("nothing.shop:80")).toMatchObject({ mechanism: "dns", node: null });

    await net.sh("n1", "ip addr add 169.254.20.10/32 dev lo");
    await net.sh("client", "echo nameserver 169.254.20.10 >/etc/resolv.conf");
    await net.serveNames("n1", "169.254.20.10");
    await net.sh("n2", "iptables-nft -A FORWARD -p tcp --dport 53 -j DROP");
    context
      .expect(await dropOf("broken.shop:80"))
      .toMatchObject({ node: "n2", rule: expect.stringContaining("--dport 53 -j DROP") });

    await net.sh("client", "echo nameserver 198.18.128.11 >/etc/resolv.conf");
    context
      .expect(await dropOf("web.shop:80"))
      .toMatchObject({ mechanism: "dns", cure: [expect.stringContaining("clusterDNS")] });
  });

  test.concurrent.for(OBSTACLES)("names %s", async ([, request, commands, where, rule], context) => {
    const net = await withDecoys(context);
    for (const [name, script] of Object.entries(commands)) await net.sh(name, script);
    const trace = await net.trace(request);
    context.expect(trace.drop ? whereOf(trace.drop) : "", JSON.stringify(trace, null, 1)).toContain(where);
    context.expect(trace.drop.rule ?? "").toContain(rule);
  });

  test("blames no working flow, hands the server no data, and leaves nothing", async (context) => {
    const net = await withDecoys(context);
    const state = "nft list tables; cat /proc/net/ip*_tables_names; ls /tmp";
    const states = () => Promise.all(["n1", "n2", "client"].map((name) => net.sh(name, state)));
    const before = await states();
    for (const request of [
      { to: "service/shop/web:80", size: "full" },
      { protocol: "udp", family: 6 },
      { from: "node/n2", to: "pod/shop/near" },
    ]) {
      const trace = await net.trace(request);
      expect(trace.result, JSON.stringify(trace, null, 1)).toBe("delivered");
    }
    expect(await net.sh("server", "cat /tmp/received")).toBe("");
    expect(await states()).toEqual(before);
  });

  test("without the trace rules, it tells whether a flow works, and blames nothing", async (context) => {
    const net = await withDecoys(context);
    expect(await net.trace({}, { trace: false })).toMatchObject({ result: "delivered", hops: [] });
    await net.sh("n2", "iptables-nft -P FORWARD DROP");
    const { result, unseen } = await net.trace({}, { trace: false });
    expect([result, unseen[0].summary]).toEqual(["unsure", expect.stringContaining("nodeAccess.trace")]);
  });
});

describe("in a cluster, with the stock image's tools", () => {
  let lab, client, server;
  const FLOW = ["trace", "pod/default/client", `pod/default/echo-n2:${echoPort}`];
  const traced = async (...words) => {
    const { code, json } = await kubemend(lab, [...words, "--json"]);
    const { recording: _, ...trace } = json();
    return { code, ...trace };
  };

  beforeAll(async () => {
    lab = await startLab({ nodes: 2, probeTools: "stock" });
    await installCalico(lab);
    [client, server] = await Promise.all([
      startPod(lab, "n1", { name: "client", labels: { app: "client" } }),
      startPod(lab, "n2"),
    ]);
    await until("traffic to flow", () => echoes(client, server.address));
  });
  afterAll(() => lab?.stop());

  test("names a legacy rule by the host's program, draws the path, and replays", async ({
    onTestFinished,
  }) => {
    const rule = `FORWARD -p tcp -m tcp --sport ${echoPort} -j DROP`;
    await lab.node("n2").sh(`iptables-legacy -I ${rule}`);
    onTestFinished(() => lab.node("n2").sh(`iptables-legacy -D ${rule}`));
    const { code, stdout, json } = await kubemend(lab, [...FLOW, "--json"]);
    expect([code, json().drop]).toMatchObject([
      1,
      { node: "n2", direction: "reply", rule: expect.stringContaining(rule) },
    ]);
    const replayed = await kubemend(lab, ["replay", lab.file("trace.json", stdout)], {
      env: { KUBECONFIG: "/none" },
    });
    expect(replayed.code).toBe(1);
    expect(replayed.stdout).toMatch(/✕ +node n2 +dropped: netfilter/);
    expect([await probePods(lab), writes(lab)]).toEqual([[], []]);
  });

  test("a server that is killed in a trace finishes it, leaves no pod, and exports it for replay", async ({
    onTestFinished,
  }) => {
    const rule = `FORWARD -p tcp -m tcp --dport ${echoPort} -j DROP`;
    await lab.node("n2").sh(`iptables-nft -I ${rule}`);
    onTestFinished(() => lab.node("n2").sh(`iptables-nft -D ${rule}`));
    const service = await serve(lab, { worker: { lease: "3s" } });
    onTestFinished(() => service.stop());
    const [, from, to] = FLOW;
    const { body } = await service.request("POST", "/api/v1/traces", { from, to });
    await until("a probe pod", async () => (await probePods(lab)).length > 0);
    await service.stop("SIGKILL");
    expect(await probePods(lab)).not.toEqual([]);

    await service.start();
    const { code, stdout, json } = await service.cli("traces", body.id, "--json");
    expect([code, json().drop]).toMatchObject([
      1,
      { node: "n2", direction: "request", rule: expect.stringContaining(rule) },
    ]);
    const replayed = await kubemend(lab, ["replay", lab.file("served.json", stdout), "--json"], {
      env: { KUBECONFIG: "/none" },
    });
    expect(replayed.json()).toEqual(json());
    await until("the probe pods to go", async () => (await probePods(lab)).length === 0);
    expect(writes(lab)).toEqual([]);
  });

  test("names both of firewalld's chains, and its commands bring traffic back", async ({
    onTestFinished,
  }) => {
    const n2 = lab.node("n2");
    await n2.sh("firewall-offline-cmd --add-port=10250/tcp; systemctl start firewalld; conntrack -F");
    onTestFinished(() => n2.systemctl("stop", "firewalld"));
    const { json } = await kubemend(lab, [...FLOW, "--json"]);
    const obstacles = [json().drop, ...json().behind];
    expect(obstacles).toMatchObject([
      { node: "n2", owner: "firewalld", rule: expect.stringContaining("filter_IN") },
      { node: "n2", owner: "firewalld", rule: expect.stringContaining("filter_FORWARD") },
    ]);
    for (const { code } of obstacles.flatMap(({ cure }) => cure)) if (code) await n2.sh(code);
    expect(await traced(...FLOW)).toMatchObject({ code: 0, result: "delivered", drop: null });
  });

  test("names the policy that denies, with packets and with the API alone", async ({ onTestFinished }) => {
    const policies = await enforcePolicies(lab);
    onTestFinished(() => policies.clear());
    await policies.apply(networkPolicy("closed", { podSelector: { matchLabels: { app: "echo" } } }));
    const denied = {
      code: 1,
      drop: { node: "n2", mechanism: "policy", rule: expect.stringContaining("closed") },
    };
    expect(await traced(...FLOW)).toMatchObject(denied);
    expect(await traced(...FLOW, "--api-only")).toMatchObject(denied);
  });
});
