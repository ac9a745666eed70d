import { WRAPPER } from "../../domain/facts/install.ts";
import { Failure } from "../../domain/failure.ts";
import { redactText } from "../../domain/redact.ts";
import { plainLine } from "../../domain/text.ts";
import { SECOND } from "../../domain/time.ts";
import type { CommandResult, NodeCommand } from "../node-shell.ts";

// Plain programs with fixed arguments, so that sudoers can allow exactly these for an installer's preflight.

function cannot(what: string, { exitCode, stderr }: CommandResult): Failure {
  const reason = `Cannot ${what}: ${plainLine(stderr, 200) || `exit code ${exitCode}`}`;
  return new Failure("refused", reason, "It needs root on the host. Check nodeAccess.ssh.sudo and sudoers.");
}

/** These programs fail alike for a path that is missing and for one that they may not read. */
function linesUnlessRefused(what: string, result: CommandResult): string[] {
  if (result.exitCode > 2 || /denied|not permitted|error|usage|option/i.test(result.stderr))
    throw cannot(what, result);
  return result.stdout.split("\n").filter(Boolean);
}

export const hostClock: NodeCommand<number> = {
  access: "host-files",
  argv: () => ["date", "+%s"],
  parse(result) {
    if (!/^\d+\s*$/.test(result.stdout)) throw cannot("read the host's clock", result);
    return Number(result.stdout) * SECOND;
  },
};

export function statFiles(paths: readonly string[]): NodeCommand<{ path: string; writtenAt: number }[]> {
  let root = "";
  return {
    access: "host-files",
    argv(hostRoot) {
      root = hostRoot;
      return ["stat", "-c", "%Y_%n", ...paths.map((path) => `${hostRoot}${path}`)];
    },
    parse: (result) =>
      linesUnlessRefused("look at the host's files", result).flatMap((line) => {
        const [, seconds, path] = /^(\d+)_(.+)$/.exec(line) ?? [];
        return path ? { path: path.slice(root.length), writtenAt: Number(seconds) * SECOND } : [];
      }),
  };
}

export const listFolder = (path: string): NodeCommand<string[]> => ({
  access: "host-files",
  argv: (hostRoot) => ["ls", `${hostRoot}${path}`],
  parse: (result) => linesUnlessRefused(`list ${path}`, result),
});

export const digestFile = (path: string): NodeCommand<string> => ({
  access: "host-files",
  argv: (hostRoot) => ["sha256sum", `${hostRoot}${path}`],
  parse(result) {
    if (result.exitCode !== 0) throw cannot(`read ${path}`, result);
    return result.stdout.slice(0, 64);
  },
});

export const askWrapper = (folder: string) =>
  ({
    access: "host-root",
    argv: () => [`${folder}/${WRAPPER}`, "version"],
    parse({ exitCode, stdout, stderr }) {
      const said = `${stdout}\n${stderr}`;
      const versionOf = (side: string) =>
        new RegExp(`^${side} Version:\\s+(v[\\w.+-]+)`, "m").exec(said)?.[1];
      const missing = /resource does not exist: ClusterInformation/i.test(said);
      const error = said.split("\n").findLast((line) => line.trim() !== "") ?? `exit code ${exitCode}`;
      return {
        clientVersion: versionOf("Client"),
        clusterVersion: versionOf("Cluster"),
        clusterInformation: exitCode === 0 ? "present" : missing ? "missing" : "unknown",
        error: exitCode === 0 ? undefined : redactText(plainLine(error, 300)),
      } as const;
    },
  }) satisfies NodeCommand<unknown>;
