import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { onTestFinished } from "vitest";

export const root = join(import.meta.dirname, "../..");

export const dataFile = (name: string) => join(import.meta.dirname, "data", name);

export function recorded(name: string) {
  const bytes = readFileSync(dataFile(name));
  return JSON.parse(String(name.endsWith(".br") ? brotliDecompressSync(bytes) : bytes));
}

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-released-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Runs Node.js in a folder that is also its home, so that it finds no kubeconfig and no server's token. */
export function node(folder: string, args: string[], env = {}) {
  return new Promise((resolve) => {
    const options = { cwd: folder, env: { HOME: folder, ...env } };
    execFile(process.execPath, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/** The built executable, as a user runs it. */
export const kubemend = (folder: string, line: string, env = {}) =>
  node(folder, [join(root, "dist/kubemend.js"), ...line.split(" ")], env);
