// The commands that read a node's network, run by a real shell and real tools in a network namespace of their own.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { askWhoHas } from "../../shared/clients/commands/arp.ts";
import { listLinks } from "../../shared/clients/commands/ip.ts";
import { readConntrackPressure, readNetworkSysctls } from "../../shared/clients/commands/kernel.ts";
import { findAddressesWithoutRules } from "../../shared/clients/commands/services.ts";
import { missingTools } from "../../shared/clients/commands/tools.ts";
import { describePod, searchLargestPacket } from "../../shared/clients/commands/traffic.ts";
import { isFlowBased } from "../../shared/domain/facts/network.ts";

const which = (name: string) =>
  spawnSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).stdout.trim();

const APPLETS = ["awk", "cat", "grep", "head"].map((name) => `${name}=busybox`);
const STOCK = ["ip", "nft", "iptables-nft-save", "ip6tables-nft-save"];
const LEGACY = ["iptables-legacy-save", "ip6tables-legacy-save"];

/** Runs a command after `setUp`, with only these programs. `tables` are the legacy ones that exist afterwards. */
function run(command, setUp: string, tools = STOCK) {
  const bin = mkdtempSync(join(tmpdir(), "kubemend-tools-"));
  onTestFinished(() => rmSync(bin, { recursive: true }));
  for (const tool of ["sh", ...APPLETS, ...tools]) {
    const [name, source = name] = tool.split("=");
    symlinkSync(which(source), join(bin, name));
  }
  const script = `set -e; ${setUp}
    set +e; env PATH=${bin} "$@"; code=$?; cat /proc/net/ip*_tables_names >&3; exit $code`;
  const { status, output } = spawnSync("unshare", ["-n", "sh", "-c", script, "sh", ...command.argv("")], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const [, stdout, stderr, tables] = output;
  return { status, tables, value: () => command.parse({ exitCode: status, stdout, stderr }) };
}

const dnat = (program: string, service: string, endpoint: string) =>
  `${program} -t nat -A OUTPUT -d ${service} -p tcp -j DNAT --to-destination ${endpoint}:80`;
const both = (backend: string) =>
  `${dnat(`iptables-${backend}`, "10.96.0.10", "10.1.0.25")}; ${dnat(`ip6tables-${backend}`, "fd00::1:5", "[fd01::5]")}`;
const [present, lacking] = [
  ["10.96.0.10", "10.1.0.25", "fd00::1:5", "fd01::5"],
  ["10.96.0.1", "10.1.0.2", "fd00::1"],
];
const rules = findAddressesWithoutRules([...present, ...lacking]);

test.each([
  ["iptables-nft", both("nft"), STOCK],
  ["legacy iptables", both("legacy"), [...STOCK, ...LEGACY]],
  [
    "nftables",
    `nft 'table ip kube-proxy { set a { type ipv4_addr; elements = { 10.96.0.10, 10.1.0.25 }; }; }
      table ip6 kube-proxy { set a { type ipv6_addr; elements = { fd00::1:5, fd01::5 }; }; }'`,
    STOCK,
  ],
])("the Service rules of %s are read in both families", (_, setUp, tools) => {
  expect(run(rules, setUp, tools).value()).toEqual(lacking);
});

test("reading rules creates no legacy table", () => {
  expect(run(rules, both("nft"), [...STOCK, ...LEGACY])).toMatchObject({ status: 0, tables: "" });
});

test("legacy rules with no tool for them are not taken for none", () => {
  expect(run(rules, both("legacy")).value).toThrow("iptables-legacy-save: not found");
  expect(rules.orOnHost).toBe(true);
});

test("rules that a tool fails to print are not taken for none", () => {
  const tools = [...STOCK, ...LEGACY.map((name) => `${name}=uname`)];
  expect(run(rules, both("legacy"), tools).value).toThrow("could not be read");
  expect(run(rules, both("nft"), ["nft", "iptables-nft-save=uname"]).value).toThrow("could not be read");
});

test("a table that iptables cannot translate is not taken for an empty one", () => {
  const setUp = `${both("nft")}; nft add rule ip nat OUTPUT jhash ip saddr mod 2 == 1 accept`;
  expect(run(rules, setUp).value).toThrow("could not be read");
  // What was found elsewhere is there, whatever that table holds.
  expect(run(findAddressesWithoutRules(["fd00::1:5"]), setUp).value()).toEqual([]);
});

const NIC =
  "ip link add eth0 type veth peer name peer; ip link set eth0 up; ip link set peer up; ip addr add 10.1.0.2/24 dev eth0";

test.each([
  ["", 1500],
  ["mtu 1450", 1450],
  ["mtu lock 1400", 1400],
])("a pod's MTU is the lesser of its device's and its default route's (%s)", (option, mtu) => {
  const setUp = `${NIC}; ip route add default via 10.1.0.1 ${option}`;
  expect(run(describePod({ address: "10.1.0.2" }), setUp).value().mtu).toBe(mtu);
});

test("a flow-based VXLAN device is told from a fixed one", () => {
  const setUp =
    "ip link add flows type vxlan external dstport 4789; ip link add fixed type vxlan id 7 dstport 8472";
  expect(run(listLinks, setUp).value().filter(isFlowBased)).toMatchObject([{ ifname: "flows" }]);
});

test.each(["arping", "arping=busybox"])("%s is judged by what it sent", (arping) => {
  expect(run(askWhoHas("eth0", "10.1.0.9", false), NIC, [arping]).value()).toEqual([]);
  expect(run(askWhoHas("eth9", "10.1.0.9", false), NIC, [arping]).value).toThrow("who-has");
});

test("another program named arping is not asked who has an address", () => {
  expect(run(askWhoHas("eth0", "10.1.0.9", false), NIC, ["arping=uname"]).value).toThrow("arping: not found");
});

test("a ping that cannot forbid fragments does not pass for a dead path", () => {
  const search = searchLargestPacket("host", "127.0.0.1", 1500);
  expect(run(search, "ip link set lo up", ["ping=busybox"]).value).toThrow("not found");
  expect(run(search, "ip link set lo up", ["ping"]).value()).toBe(1500);
});

test("IPv6 forwarding is read only on a node with a global IPv6 address", () => {
  const key = "net/ipv6/conf/all/forwarding";
  expect(run(readNetworkSysctls, NIC).value()).not.toHaveProperty([key]);
  expect(run(readNetworkSysctls, `${NIC}; ip addr add fd00::2/64 dev eth0`).value()).toHaveProperty([key]);
});

test("connection-tracking drops are read from the kernel's file, or else from conntrack", () => {
  expect(run(readConntrackPressure, "true", ["conntrack"]).value().drops).toBe(0);
  const parse = (text: string) =>
    readConntrackPressure.parse({ exitCode: 0, stdout: `MemAvailable: 4 kB\n${text}`, stderr: "" });
  const outputs = [
    "entries drop early_drop\n000000ff 0000000a 00000001\n000000ff 00000010 00000000",
    "cpu=0 drop=10 early_drop=1\ncpu=1 drop=16 early_drop=0",
  ];
  expect(outputs.map(parse)).toEqual(outputs.map(() => ({ drops: 27, availableBytes: 4096 })));
});

test("config check names what an image lacks, and takes BusyBox's ip and ping for what they are", () => {
  const applets = ["chroot", "od", "sha256sum", "stat"].map((name) => `${name}=busybox`);
  const others = [
    "arping",
    "bridge",
    "conntrack",
    "ethtool",
    "nft",
    "iptables-nft-save",
    "socat",
    ...applets,
  ];
  const lacks = (setUp: string, ...tools: string[]) =>
    run(missingTools, setUp, [...others, ...tools]).value();
  expect(lacks("true", "ip", "ping")).toEqual([]);
  expect(lacks(both("legacy"), "ip", "ping")).toEqual(["iptables-legacy-save"]);
  expect(lacks("true", "ip=busybox", "ping=busybox")).toEqual(["ip", "iputils-ping"]);
});
