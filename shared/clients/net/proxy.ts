import { BlockList, isIP } from "node:net";
import { Failure } from "../../domain/failure.ts";

/** A URL's host without the brackets of an IPv6 address. */
export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "");

export const portOf = (url: URL): number => Number(url.port || (isSecure(url) ? 443 : 80));

export const isSecure = (url: URL): boolean => url.protocol === "https:" || url.protocol === "wss:";

export function isLoopback(url: URL): boolean {
  const host = hostOf(url);
  return host === "localhost" || host === "::1" || (isIP(host) === 4 && host.startsWith("127."));
}

function inSubnet(host: string, cidr: string): boolean {
  const [network = "", bits] = cidr.split("/");
  const version = isIP(network);
  const prefix = Number(bits);
  if (version === 0 || version !== isIP(host)) return false;
  if (!Number.isInteger(prefix) || prefix < 0 || prefix > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const subnet = new BlockList();
  subnet.addSubnet(network, prefix, family);
  return subnet.check(host, family);
}

function exempts(entry: string, url: URL): boolean {
  const host = hostOf(url);
  if (entry === "*") return true;
  // Sites that run Kubernetes list whole subnets here, which Go's clients understand.
  if (entry.includes("/")) return inSubnet(host, entry);
  const [, name = entry, port] = (isIP(entry) ? null : /^\[?(.+?)\]?(?::(\d+))?$/.exec(entry)) ?? [];
  if (port && Number(port) !== portOf(url)) return false;
  const domain = name.replace(/^\*?\./, "");
  return host === domain || host.endsWith(`.${domain}`);
}

/** `setting` names where the text came from. The text may hold a password, so it is never repeated. */
export function parseProxy(text: string, setting: string): URL {
  const address = text.includes("://") ? text : `http://${text}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw new Failure(
    "refused",
    `${setting} is not the URL of an HTTP or HTTPS proxy`,
    `Set ${setting} to something like http://proxy.example.com:3128.`,
  );
}

/** The proxy that the environment gives for a URL, if any. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const variable = (name: string) => env[name] || env[name.toLowerCase()];
  const setting = isSecure(url) ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = variable(setting);
  if (!proxy) return undefined;
  const exemptions = (variable("NO_PROXY") ?? "").toLowerCase().split(/[\s,]+/);
  if (exemptions.some((entry) => entry && exempts(entry, url))) return undefined;
  return parseProxy(proxy, setting);
}

export function proxyHeaders({ username, password }: URL): Record<string, string> {
  if (!username) return {};
  const pair = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  return { "proxy-authorization": `Basic ${Buffer.from(pair).toString("base64")}` };
}
