import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import {
  type Cluster,
  newClusters,
  newContexts,
  newUsers,
  type User,
} from "@kubernetes/client-node/dist/config_types.js";
import { z } from "zod";
import type { ClusterConfig } from "../../config/cluster.ts";
import { readText } from "../../config/text.ts";
import { Failure, messageOf } from "../../domain/failure.ts";
import { listOf } from "../../domain/text.ts";

// The library's own KubeConfig class loads every generated API, at a cost of about 100 MB.

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const HOW_TO_NAME_ONE = "Set KUBECONFIG, pass --kubeconfig, or name a file in the config under clusters.";

/** One context of a kubeconfig, or the pod's service account. */
export interface Login {
  /** Undefined inside a pod. */
  context?: string;
  cluster: Cluster;
  user: User & { tokenFile?: string };
}

const REACHES_OUTSIDE = [
  "exec",
  "auth-provider",
  "tokenFile",
  "token-file",
  "client-certificate",
  "client-key",
  "certificate-authority",
];

const Settings = z.looseObject({ tokenFile: z.string().optional() }).nullish();
const Entries = z.array(z.looseObject({ cluster: Settings, user: Settings })).nullish();
const Document = z.object({
  clusters: Entries,
  contexts: Entries,
  users: Entries,
  "current-context": z.string().nullish(),
});
type Document = z.infer<typeof Document>;

function unusable(source: string, problem: string, remedy = "Correct that kubeconfig."): Failure {
  return new Failure("refused", `Cannot use the kubeconfig ${source}: ${problem}`, remedy);
}

async function readDocument(text: string, source: string): Promise<Document> {
  const { default: yaml } = await import("yaml");
  const parsed = yaml.parseDocument(text, { merge: true, uniqueKeys: false });
  // The parser's message quotes the line, which may hold a key.
  const [error] = parsed.errors;
  if (error) throw unusable(source, `line ${error.linePos?.[0].line ?? 1} is not valid YAML`);
  const document = Document.safeParse(parsed.toJS() ?? {}).data;
  if (!document) throw unusable(source, "it does not have the shape of one");
  return document;
}

function entriesOf(document: Document, source: string, folder: string) {
  const near = (file: string | undefined) => (file ? resolve(folder, file) : undefined);
  try {
    return {
      current: document["current-context"],
      contexts: newContexts(document.contexts),
      clusters: newClusters(document.clusters).map((cluster) => ({
        ...cluster,
        caFile: near(cluster.caFile),
      })),
      users: newUsers(document.users).map((user, index) => ({
        ...user,
        certFile: near(user.certFile),
        keyFile: near(user.keyFile),
        // The library overlooks this key.
        tokenFile: near(document.users?.[index]?.user?.tokenFile),
        exec: user.exec?.command?.includes("/")
          ? { ...user.exec, command: near(user.exec.command) }
          : user.exec,
      })),
    };
  } catch (error) {
    throw unusable(source, messageOf(error));
  }
}

type Parsed = ReturnType<typeof entriesOf>;

/** As in kubectl, the first file that has a name or a current context wins. */
function choose(files: Parsed[], source: string, wanted: string | undefined): Login {
  const contexts = files.flatMap((file) => file.contexts);
  const name = wanted ?? files.find((file) => file.current)?.current;
  const context = contexts.find((candidate) => candidate.name === name);
  if (!context) {
    const known = listOf(contexts.map((candidate) => candidate.name));
    const problem = name ? `it has no context "${name}"` : "it has no current context";
    throw unusable(
      source,
      problem,
      known ? `Choose one with --context or "context": ${known}.` : HOW_TO_NAME_ONE,
    );
  }
  const cluster = files.flatMap((file) => file.clusters).find(({ name }) => name === context.cluster);
  if (!cluster) throw unusable(source, `it has no cluster "${context.cluster}"`);
  if (!URL.canParse(cluster.server) || !/^https?:/.test(cluster.server)) {
    throw unusable(source, `the server of "${cluster.name}" is not an http or https URL`);
  }
  const user = files.flatMap((file) => file.users).find(({ name }) => name === context.user);
  if (context.user && !user) throw unusable(source, `it has no user "${context.user}"`);
  return { context: context.name, cluster, user: user ?? { name: "anonymous" } };
}

function inCluster(): Login | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  const tokenFile = join(SERVICE_ACCOUNT, "token");
  if (!host || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    cluster: { name: "in-cluster", server, caFile: join(SERVICE_ACCOUNT, "ca.crt"), skipTLSVerify: false },
    user: { name: "service account", tokenFile },
  };
}

async function parseFile(file: string): Promise<Parsed> {
  const text = await readText(file).catch((error: unknown) => {
    throw unusable(file, messageOf(error), `Check that the file exists and can be read. ${HOW_TO_NAME_ONE}`);
  });
  return entriesOf(await readDocument(text, file), file, dirname(file));
}

/** The named file; else KUBECONFIG or ~/.kube/config; else the pod's service account. */
export async function findLogin(config: Pick<ClusterConfig, "kubeconfig" | "context">): Promise<Login> {
  const usual = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (usual.length === 0) usual.push(join(homedir(), ".kube", "config"));
  const files = config.kubeconfig ? [config.kubeconfig] : usual.filter((file) => existsSync(file));
  if (files.length > 0) return choose(await Promise.all(files.map(parseFile)), listOf(files), config.context);

  const login = config.context ? undefined : inCluster();
  if (login) return login;
  throw new Failure(
    "refused",
    `Found no cluster: there is no kubeconfig at ${listOf(usual)}`,
    HOW_TO_NAME_ONE,
  );
}

/** For a kubeconfig out of a Secret. Whoever can write that Secret must not gain this host's files or shell. */
export async function loginFromText(
  text: string,
  config: Pick<ClusterConfig, "name" | "context">,
): Promise<Login> {
  const source = `of cluster ${config.name}`;
  const document = await readDocument(text, source);
  const entries = [...(document.clusters ?? []), ...(document.users ?? [])];
  const outside = REACHES_OUTSIDE.filter((key) =>
    entries.some((entry) => entry.cluster?.[key] ?? entry.user?.[key]),
  );
  if (outside.length > 0) {
    const problem = `it uses ${listOf(outside)}, which would read this host's files or run a program`;
    throw unusable(source, problem, "Embed the credentials in it, or list that cluster in the config.");
  }
  return choose([entriesOf(document, source, "/")], source, config.context);
}
