// The scripts that read a node's files, run by a real shell over a folder that plays the host's root.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { listCniConfigs, listLeases, readCniCredentials } from "../../shared/clients/commands/cni-state.ts";
import { findSysctlSource } from "../../shared/clients/commands/kernel.ts";
import { readHostResolvers } from "../../shared/clients/commands/services.ts";
import { absent } from "../../shared/domain/evidence.ts";

function runOver(files: Record<string, string>, command) {
  const root = mkdtempSync(join(tmpdir(), "kubemend-host-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  const [program, ...args] = command.argv(root);
  const { status, stdout, stderr } = spawnSync(program, args, { encoding: "utf8" });
  return { stdout, value: command.parse({ exitCode: status, stdout, stderr }) };
}

const [on, off] = ["net.ipv4.ip_forward=1\n", "  net.ipv4.ip_forward = 0\n"];

test.each([
  [
    "the later name",
    { "/etc/sysctl.d/10-k8s.conf": on, "/usr/lib/sysctl.d/90-cis.conf": off },
    "/usr/lib/sysctl.d/90-cis.conf",
  ],
  [
    "/etc, of two with one name",
    { "/etc/sysctl.d/90-cis.conf": off, "/usr/lib/sysctl.d/90-cis.conf": on },
    "/etc/sysctl.d/90-cis.conf",
  ],
  [
    "sysctl.conf",
    { "/etc/sysctl.d/zz.conf": on, "/etc/sysctl.conf": `${on}-net/ipv4/ip_forward = 0\n` },
    "/etc/sysctl.conf",
  ],
  [
    "a line over a comment",
    { "/etc/sysctl.d/10-cis.conf": off, "/etc/sysctl.conf": `#${on}` },
    "/etc/sysctl.d/10-cis.conf",
  ],
])("among sysctl files, %s wins", (_, files, file) => {
  expect(runOver(files, findSysctlSource("net/ipv4/ip_forward")).value).toEqual({ file, value: 0 });
});

test("an empty file in /etc masks one of the same name", () => {
  const files = { "/etc/sysctl.d/90-cis.conf": "", "/usr/lib/sysctl.d/90-cis.conf": off };
  expect(runOver(files, findSysctlSource("net/ipv4/ip_forward")).value).toBe(absent);
});

test("of the CNI's token, only its end date leaves the node", () => {
  const claims = Buffer.from(
    JSON.stringify({ aud: ["~~~???"], exp: 1_800_000_000, sub: "calico-node" }),
  ).toString("base64url");
  const kubeconfig = `users:\n- name: calico\n  user:\n    token: "eyJhbGciOiJSUzI1NiJ9.${claims}.c2lnbmF0dXJl"\n`;
  const { stdout, value } = runOver(
    { "/etc/cni/net.d/calico-kubeconfig": kubeconfig },
    readCniCredentials("/etc/cni/net.d/calico-kubeconfig"),
  );
  expect(value.expiresAt).toBe(1_800_000_000_000);
  expect(stdout).toMatch(/^\d+\n1800000000\n?$/);
});

test("CNI configs come in the runtime's order, whatever their format", () => {
  const files = {
    "/net.d/10-calico.conflist":
      '{\r\n\t"name": "k8s",\r\n\t"plugins": [{ "type": "calico" }, { "type": "portmap" }]\r\n}',
    "/net.d/05-old.conf": '{ "name": "old", "type": "weave-net" }',
    "/net.d/07-torn.json": "{",
    "/net.d/00-cilium.conflist.bak": "{}",
  };
  expect(runOver(files, listCniConfigs("/net.d")).value.map(({ file, type }) => [file, type])).toEqual([
    ["05-old.conf", "weave-net"],
    ["07-torn.json", undefined],
    ["10-calico.conflist", "calico"],
  ]);
});

test("leases are told from host-local's other files", () => {
  const files = {
    "/pods/10.0.0.2": "abc\r\neth0",
    "/pods/10.0.0.3": "",
    "/pods/last_reserved_ip.0": "10.0.0.3",
    "/pods/lock": "",
  };
  expect(runOver(files, listLeases("/pods")).value).toMatchObject([
    { address: "10.0.0.2", sandbox: "abc" },
    { address: "10.0.0.3", sandbox: "" },
  ]);
});

test("the resolvers are those of the kubelet's resolvConf", () => {
  const files = {
    "/var/lib/kubelet/config.yaml": 'resolvConf: "/run/stub.conf"\n',
    "/run/stub.conf": "nameserver 127.0.0.53\n",
    "/etc/resolv.conf": "nameserver 10.0.0.2\n",
  };
  expect(runOver(files, readHostResolvers).value).toEqual({
    file: "/run/stub.conf",
    nameservers: ["127.0.0.53"],
  });
});
