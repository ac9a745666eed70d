import { spawn } from "node:child_process";
import type { Authenticator } from "@kubernetes/client-node/dist/auth.js";
import { z } from "zod";
import { readText } from "../../config/text.ts";
import { Failure, messageOf } from "../../domain/failure.ts";
import { SECOND } from "../../domain/time.ts";
import type { Route } from "../net/dial.ts";
import { quoteAnswer } from "../quote.ts";
import type { Login } from "./kubeconfig.ts";

const PLUGIN_TIMEOUT_MS = 30 * SECOND;

export interface Credentials {
  headers: Record<string, string>;
  tls: NonNullable<Route["tls"]>;
}

const Plugin = z.looseObject({
  command: z.string(),
  apiVersion: z.string().optional(),
  env: z.array(z.unknown()).nullish(),
});

async function pem(file: string | undefined, data: string | undefined): Promise<string | undefined> {
  if (data) return Buffer.from(data, "base64").toString();
  return file ? readText(file) : undefined;
}

async function loadAuthenticator({ exec, authProvider }: Login["user"]): Promise<Authenticator | undefined> {
  if (exec) {
    const { ExecAuth } = await import("@kubernetes/client-node/dist/exec_auth.js");
    // Left alone, the library waits for ever on a plugin that wants a person to log in.
    const execFn = (command: string, args: string[] | null, options: object) =>
      spawn(command, args ?? [], {
        ...options,
        stdio: ["ignore", "pipe", "pipe"],
        signal: AbortSignal.timeout(PLUGIN_TIMEOUT_MS),
      });
    const plugin: Authenticator = new ExecAuth();
    return Object.assign(plugin, { execFn });
  }
  if (!authProvider) return undefined;
  if (authProvider.name !== "oidc")
    throw new Error(`the auth-provider "${authProvider.name}" is not supported`);
  const { OpenIDConnectAuth } = await import("@kubernetes/client-node/dist/oidc_auth.js");
  return new OpenIDConnectAuth();
}

/** Plugins learn from this variable which version to answer in, and that they cannot prompt. */
function withExecInfo(user: Login["user"]): Login["user"] {
  if (!user.exec) return user;
  const exec = Plugin.parse(user.exec);
  const info = { kind: "ExecCredential", apiVersion: exec.apiVersion, spec: { interactive: false } };
  const env = [...(exec.env ?? []), { name: "KUBERNETES_EXEC_INFO", value: JSON.stringify(info) }];
  return { ...user, exec: { ...exec, env } };
}

/** Each call reads rotated files anew. A plugin runs again only once its answer has expired. */
export function credentialSource({ cluster, user }: Login): () => Promise<Credentials> {
  let authenticator: Authenticator | undefined;

  async function gather(): Promise<Credentials> {
    const headers: Record<string, string> = {};
    const token = user.tokenFile ? await readText(user.tokenFile) : user.token;
    if (token) headers.Authorization = `Bearer ${token.trim()}`;
    else if (user.username) headers.Authorization = `Basic ${btoa(`${user.username}:${user.password}`)}`;
    if (user.impersonateUser) headers["Impersonate-User"] = user.impersonateUser;

    const own = {
      headers,
      cert: await pem(user.certFile, user.certData),
      key: await pem(user.keyFile, user.keyData),
    };
    authenticator ??= await loadAuthenticator(user);
    await authenticator?.applyAuthentication(withExecInfo(user), own);
    const tls = {
      cert: own.cert,
      key: own.key,
      ca: await pem(cluster.caFile, cluster.caData),
      servername: cluster.tlsServerName,
      rejectUnauthorized: !cluster.skipTLSVerify,
    };
    return { headers, tls };
  }

  return () =>
    gather().catch((error: unknown) => {
      // A parse error quotes the plugin's output, which may be a token.
      const reason =
        error instanceof SyntaxError
          ? "its plugin did not print JSON"
          : quoteAnswer(messageOf(error), [], 300);
      throw new Failure(
        "denied",
        `Cannot get the credentials of kubeconfig user "${user.name}": ${reason || "its plugin failed"}`,
        "Check that kubectl works with the same kubeconfig, as the same user and with no prompt.",
      );
    });
}
