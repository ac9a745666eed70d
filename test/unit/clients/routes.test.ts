import { expect, test } from "vitest";
import { proxyFor } from "../../../shared/clients/net/proxy.ts";
import { hopTo } from "../../../shared/clients/ssh/hop.ts";
import { knownKeys } from "../../../shared/clients/ssh/known-hosts.ts";

test.each([
  ["https://hooks.example.com", "", true],
  ["https://hooks.example.com", "*", false],
  ["https://hooks.example.com", "other.test, .example.com", false],
  ["https://hooks.example.com", "EXAMPLE.com", false],
  ["https://badexample.com", "example.com", true],
  ["https://example.com:6443", "example.com:443", true],
  ["https://example.com", "example.com:443", false],
  ["https://198.18.3.4:6443", "198.18.0.0/15", false],
  ["https://198.20.3.4:6443", "198.18.0.0/15,1.2.3.4/99", true],
  ["https://[2001:db8::1]", "2001:db8::/32", false],
  ["https://[2001:db8::1]", "2001:db8::1", false],
  ["http://example.com", "", false],
])("%s under NO_PROXY=%s is proxied: %s", (url, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(url), { https_proxy: "proxy.test:3128", NO_PROXY })?.href).toBe(
    proxied ? "http://proxy.test:3128/" : undefined,
  );
});

test("a proxy setting that is no use is named, and never quoted", () => {
  const env = { HTTPS_PROXY: "socks5://user:hunter2@proxy.test" };
  expect(() => proxyFor(new URL("https://example.com"), env)).toThrow(
    /^HTTPS_PROXY is not the URL of an HTTP or HTTPS proxy$/,
  );
});

const knownHosts = `
# n1 ssh-ed25519 COMMENTED
n1,198.18.0.11 ssh-ed25519 PLAIN a comment
[198.18.0.11]:2222 ssh-ed25519 PORT\r
198.18.1.*,!198.18.1.9 ssh-rsa WILD
@cert-authority * ssh-ed25519 AUTHORITY
@revoked n1 ssh-ed25519 REVOKED`;

test.each([
  ["198.18.0.11", 22, ["PLAIN"]],
  ["198.18.0.11", 2222, ["PORT"]],
  ["198.18.0.1", 22, []],
  ["198x18.0.11", 22, []],
  ["198.18.1.7", 22, ["WILD"]],
  ["198.18.1.9", 22, []],
  ["N1", 22, ["PLAIN", "!REVOKED"]],
])("known_hosts has for %s, port %i: %j", (host, port, keys) => {
  expect(
    knownKeys(knownHosts, [host], port).map(({ key, revoked }) => `${revoked ? "!" : ""}${key}`),
  ).toEqual(keys);
});

test.each([
  ["n1.example.com", { user: "capv", host: "n1.example.com", port: 22 }],
  ["root@198.18.0.11:2222", { user: "root", host: "198.18.0.11", port: 2222 }],
  ["2001:db8::1", { host: "2001:db8::1", port: 22 }],
  ["[2001:db8::1]:2222", { host: "2001:db8::1", port: 2222 }],
])("%s is an SSH address", (address, hop) => {
  expect(hopTo({ address }, { user: "capv", port: 22 })).toMatchObject(hop);
});

test.each(["", "-oProxyCommand=x", "a b", "n1:99999", "ssh://n1"])("%j is not", (address) => {
  expect(() => hopTo({ address }, { port: 22 })).toThrow("is not the address of a host");
});
