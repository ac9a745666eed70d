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
    [
      "a URI",
      [subject, "-addext", "subjectAltName=DNS:n2,URI:spiffe://cluster/admin"],
      "another kind of name",
    ],
    [
      "a user principal",
      [subject, "-addext", "subjectAltName=otherName:msUPN;UTF8:admin"],
      "another kind of name",
    ],
    ["a registered id", [subject, "-addext", "subjectAltName=RID:1.2.3.4"], "another kind of name"],
    ["an unknown extension", [subject, "-addext", "1.2.3.4=DER:0500"], "another extension"],
    ["a part that shares its set with the name", [`${subject}+UID=0`], "another part of the subject"],
    ["the right to sign", [subject, "-addext", "basicConstraints=critical,CA:true"], "another extension"],
    ["an organisational unit", [`${subject}/OU=admins`], "another part of the subject"],
  ])("shows that it also asks for %s", (_, args, extra) => {
    expect(readCertificateRequest(openssl(...args)).extras).toEqual([extra]);
  });

  test("shows each of several names and groups", () => {
    expect(readCertificateRequest(openssl(`${subject}+O=system:masters/CN=admin`))).toMatchObject({
      commonNames: ["system:node:n2", "admin"],
      organizations: ["system:nodes", "system:masters"],
    });
  });

  test("shows that it also has a challenge password", () => {
    const config = join(dir, "request.cnf");
    writeFileSync(
      config,
      "[req]\nprompt=no\ndistinguished_name=dn\nattributes=more\n[dn]\nCN=n2\n[more]\nchallengePassword=word\n",
    );
    const pem = execFileSync("openssl", ["req", "-new", "-key", keyFile, "-config", config], {
      encoding: "utf8",
    });
    expect(readCertificateRequest(pem).extras).toEqual(["another attribute"]);
  });

  // Each starts with the name n2, which alone would pass.
  test.each([
    ["a second list after the first", "300482026e32" + "300482026e33"],
    ["a kind of name that no standard has", "300882026e32" + "8a026e33"],
    ["a range in place of an address", "300e82026e32" + "87080a000000ff000000"],
  ])("is refused when its names hold %s", (_, der) => {
    const withNames = (hex) =>
      readCertificateRequest(openssl(subject, "-addext", `subjectAltName=DER:${hex}`));
    expect(withNames("300482026e32").dnsNames).toEqual(["n2"]);
    expect(withNames(der)).toBeNull();
  });

  test("is refused when bytes follow it inside the PEM block", () => {
    const [begin, base64, end] = openssl(subject).split(/(?<=-----\n)|(?=-----END)/);
    const der = Buffer.from(base64, "base64");
    const read = (...parts) =>
      readCertificateRequest(`${begin}${Buffer.concat(parts).toString("base64")}\n${end}`);
    expect(read(der)).not.toBeNull();
    expect(read(der, der)).toBeNull();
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
