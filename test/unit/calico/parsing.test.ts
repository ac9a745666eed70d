import { expect, test } from "vitest";
import { getRoute, listLinks } from "../../../shared/clients/commands/ip.ts";
import { sendPing } from "../../../shared/clients/commands/ping.ts";
import { parseSelector } from "../../../shared/domain/calico-selector.ts";
import { absent } from "../../../shared/domain/evidence.ts";
import { DaemonSet, Pod } from "../../../shared/domain/facts/workloads.ts";
import { isWithin, routeFinder } from "../../../shared/domain/ip.ts";

test.each([
  ["all()", true],
  ["has(zone) && !has(gpu)", true],
  [`zone == "eu-1" && role != 'db'`, true],
  ["gpu == 'a' && has(zone) || role == 'web'", true],
  ["gpu == 'a' && (has(zone) || role == 'web')", false],
  ["zone in {'eu-1', 'eu-2'}", true],
  ["gpu not in {'a'} && gpu != 'a'", true],
  ["zone in {}", false],
  ["zone starts with 'eu' && zone ends with '1' && zone contains '-'", true],
  ["gpu contains ''", false],
  ["has(constructor)", false],
  ["zone = 'eu-1'", undefined],
  ["zone == eu", undefined],
  ["(has(zone)", undefined],
  ["has(zone) has(role)", undefined],
  ["zone not == 'a'", undefined],
])("Calico's selector %s gives %s", (selector, expected) => {
  expect(parseSelector(selector)?.({ zone: "eu-1", role: "web" })).toBe(expected);
});

test("the most specific route wins, and a range is within another only as a whole", () => {
  const find = routeFinder([
    { dst: "default" },
    { dst: "10.0.1.0/26" },
    { dst: "10.0.1.7" },
    { dst: "fd00::/64" },
  ]);
  const destinations = ["10.0.1.7", "10.0.1.8", "10.0.1.0/26", "10.0.1.0/24", "fd00::1"];
  expect(destinations.map((to) => find(to)?.dst)).toEqual([
    "10.0.1.7",
    "10.0.1.0/26",
    "10.0.1.0/26",
    "default",
    "fd00::/64",
  ]);
  expect(["10.0.1.0/26", "10.0.0.0/8", ""].map((inner) => isWithin(inner, "10.0.0.0/16"))).toEqual([
    true,
    false,
    false,
  ]);
});

test("no secret of a pod or a DaemonSet reaches the evidence", () => {
  const env = ["DB_URL", "FELIX_ETCDKEY", "CALICO_API_TOKEN", "CNI_NETWORK_CONFIG"].map((name) => ({
    name,
    value: "hunter2",
  }));
  const container = {
    name: "c",
    command: ["run", "hunter2"],
    args: ["--password=hunter2", "--iface=eth1"],
    env: [...env, { name: "FELIX_VXLANPORT", value: "4790" }],
  };
  const spec = { containers: [container], initContainers: [container] };
  const metadata = {
    name: "p",
    uid: "u",
    annotations: { "kubectl.kubernetes.io/last-applied-configuration": "hunter2" },
  };
  const pod = Pod.parse({ metadata: { ...metadata, annotations: { "vault/secret": "hunter2" } }, spec });
  const set = DaemonSet.parse({ metadata, spec: { template: { spec } } });

  expect(JSON.stringify([pod, set])).not.toContain("hunter2");
  expect(pod.spec.containers[0].args).toEqual(["--iface=eth1"]);
  expect(pod.spec.containers[0].env.at(-1).value).toBe("4790");
  expect([Pod.parse(pod), DaemonSet.parse(set)]).toEqual([pod, set]);
});

const result = (exitCode, stdout, stderr = "") => ({ exitCode, stdout, stderr });

test.each([
  [
    "a reply after a loss",
    result(0, "2 packets transmitted, 1 received, 50% packet loss"),
    { answered: true },
  ],
  [
    "BusyBox's reply",
    result(0, "1 packets transmitted, 1 packets received, 0% packet loss"),
    { answered: true },
  ],
  ["silence", result(1, "7 packets transmitted, 0 received, 100% packet loss"), { answered: false }],
  [
    "no route",
    result(2, "", "ping: connect: Network is unreachable"),
    { answered: false, error: "Network is unreachable" },
  ],
])("ping: %s", (_, printed, echo) => {
  expect(sendPing("198.18.0.1").parse(printed)).toEqual(echo);
});

test("a tool that cannot do its job is a failed probe, never an answer", () => {
  const ping = sendPing("198.18.0.1");
  expect(() => ping.parse(result(2, "", "ping: socket: Operation not permitted"))).toThrow("could not send");
  expect(() => ping.parse(result(1, "", "ping: permission denied (are you root?)"))).toThrow(
    "could not send",
  );
  expect(() => listLinks.parse(result(1, "", "BusyBox v1.36 multi-call binary"))).toThrow("BusyBox");
  expect(() => listLinks.parse(result(0, '[{"ifname":"eth0","mt'))).toThrow("expected JSON");
  expect(getRoute("198.18.0.1").parse(result(2, "", "RTNETLINK answers: Network is unreachable"))).toBe(
    absent,
  );
});
