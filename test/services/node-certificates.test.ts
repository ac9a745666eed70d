import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import {
  expiryOf,
  findClientCertificate,
  readCertificate,
} from "../../shared/clients/commands/node-health.ts";
import { readCertificateRequest } from "../../shared/clients/pkcs10.ts";

const dir = mkdtempSync(join(tmpdir(), "kubemend-certificates-"));
afterAll(() => rmSync(dir, { recursive: true }));

const keyFile = join(dir, "key.pem");
const subject = "/O=system:nodes/CN=system:node:n2";

function openssl(name: string, ...args: string[]) {
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", keyFile];
  return execFileSync("openssl", ["req", ...newKey, "-subj", name, ...args], {
    encoding: "utf8",
    stdio: "pipe",
  });
}

describe("a certificate request that openssl made", () => {
  test("gives its subject and names", () => {
    const pem = openssl(subject, "-addext", "subjectAltName=DNS:n2,IP:198.18.0.2,IP:2001:db8::2");
    expect(readCertificateRequest(pem)).toEqual({
      commonNames: ["system:node:n2"],
      organizations: ["system:nodes"],
      dnsNames: ["n2"],
      addresses: ["198.18.0.2", "2001:db8::2"],
      extras: [],
    });
  });

  test.each([
    ["an e-mail address", [subject, "-addext", "subjectAltName=email:a@example.com"], "another kind of name"],
    ["the right to sign", [subject, "-addext", "basicConstraints=critical,CA:true"], "another extension"],
    ["an organisational unit", [`${subject}/OU=admins`], "another part of the subject"],
  ])("shows that it also asks for %s", (_, args, extra) => {
    expect(readCertificateRequest(openssl(...args)).extras).toEqual([extra]);
  });

  test("is refused when it is cut short, or followed by another", () => {
    const pem = openssl(subject);
    expect(readCertificateRequest(pem)).not.toBeNull();
    expect(readCertificateRequest(pem.split("\n").toSpliced(3, 1).join("\n"))).toBeNull();
    expect(readCertificateRequest(pem + pem)).toBeNull();
  });
});

describe("a kubelet's client certificate", () => {
  const certificate = openssl(subject, "-x509", "-days", "30");
  const key = readFileSync(keyFile, "utf8");

  function runOn(command, argv: string[]) {
    const { status, stdout, stderr } = spawnSync(argv[0], argv.slice(1), { encoding: "utf8" });
    expect(stdout).not.toContain("PRIVATE KEY");
    expect(stdout).not.toContain(btoa(key));
    return command.parse({ exitCode: status, stdout, stderr });
  }
  function findIn(kubeconfig: string) {
    const file = join(dir, "kubelet.conf");
    writeFileSync(file, kubeconfig);
    const argv = findClientCertificate.argv("").filter((word) => !word.startsWith("/"));
    return runOn(findClientCertificate, [...argv, file]);
  }

  test("is read from the file that its kubeconfig names, without the key", () => {
    writeFileSync(join(dir, "client.pem"), key + certificate);
    const { file } = findIn(
      "users:\n- user:\n    client-certificate: client.pem\n    client-key: client.pem\n",
    );
    const command = readCertificate(file);
    const daysLeft = (expiryOf(runOn(command, command.argv("")), file) - Date.now()) / 86_400_000;
    expect(daysLeft).toBeCloseTo(30, 1);
  });

  test("is read from the kubeconfig that embeds it, without the key", () => {
    const user = `    client-certificate-data: ${btoa(certificate)}\n    client-key-data: ${btoa(key)}\n`;
    expect(findIn(`users:\n- user:\n${user}`).pem).toBe(certificate);
  });

  test("is read from a kubeconfig that is one line of JSON, without the key", () => {
    const user = { "client-certificate-data": btoa(certificate), "client-key-data": btoa(key) };
    expect(findIn(JSON.stringify({ users: [{ user }] })).pem).toBe(certificate);
  });

  test("is absent when the kubelet logs in with a token", () => {
    expect(findIn("users:\n- user:\n    token: abc\n")).toBeUndefined();
  });
});
