import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  listCniConfigs,
  listLeases,
  readCniCredentials,
} from "../../../shared/clients/commands/cni-state.ts";
import { absent } from "../../../shared/domain/evidence.ts";

/** Runs the real script on a host whose folder /cni/net has one file. Root may read anything, so it gives way. */
function run(command, file, modes = {}) {
  const root = mkdtempSync(join(tmpdir(), "kubemend-host-"));
  mkdirSync(join(root, "cni/net"), { recursive: true });
  if (file) writeFileSync(join(root, "cni/net", file), "{}\n");
  for (const [path, mode] of Object.entries({ ".": 0o755, ...modes })) chmodSync(join(root, path), mode);
  onTestFinished(() => {
    for (const path of Object.keys(modes)) chmodSync(join(root, path), 0o755);
    rmSync(root, { recursive: true });
  });
  const [program, ...words] = command.argv(root);
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  const { status, stdout, stderr } = spawnSync(program, words, { ...user, cwd: root, encoding: "utf8" });
  return command.parse({ exitCode: status, stdout, stderr });
}

describe.each([
  ["leases", listLeases("/cni/net"), "10.128.2.3", [{ address: "10.128.2.3" }], []],
  ["configs", listCniConfigs("/cni/net"), "10-a.conf", [{ file: "10-a.conf" }], []],
  [
    "credentials",
    readCniCredentials("/cni/net/calico-kubeconfig"),
    "calico-kubeconfig",
    { writtenAt: expect.any(Number) },
    absent,
  ],
])("the CNI's %s", (_, command, file, found, none) => {
  test("are read, or are not there", () => {
    expect(run(command, file)).toMatchObject(found);
    expect(run(command, undefined)).toEqual(none);
  });

  test.each(["cni", "cni/net", `cni/net/${file}`])("are unknown when %s may not be read", (path) => {
    expect(() => run(command, file, { [path]: 0 })).toThrow(/Cannot read .*Permission denied/);
  });
});

test("a folder of leases that can be entered and not listed is not empty, and a missing one is absent", () => {
  expect(() => run(listLeases("/cni/net"), "10.128.2.3", { "cni/net": 0o111 })).toThrow("Permission denied");
  expect(run(listLeases("/cni/other"), undefined)).toBe(absent);
});
