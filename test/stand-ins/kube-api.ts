// A stand-in for an API server and its kubelets: the simulated cluster behind Kubernetes' HTTP and exec protocols.
// It exists for sizes that the lab cannot run, and counts every request that arrives.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import { z } from "zod";
import { groupOf, idOf } from "../../functions/demo/simulation/objects.ts";
import { isSelected } from "../../functions/demo/simulation/selectors.ts";
import { absent } from "../../shared/domain/evidence.ts";

const PATH =
  /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/(.+))?$/;
const CUSTOM_GROUPS = ["crd.projectcalico.org"];
const Whole = z.unknown();

function parse(request) {
  const url = new URL(request.url, "http://stand-in");
  const [, core, grouped, namespace, plural, name, subresource] = PATH.exec(url.pathname) ?? [];
  const query = Object.fromEntries(url.searchParams);
  const selection = { namespace, labelSelector: query.labelSelector, fieldSelector: query.fieldSelector };
  return {
    url,
    query,
    selection,
    subresource,
    ref: { apiVersion: core ?? grouped, plural, namespace, name, kind: plural },
  };
}

export async function serveSimulated(cluster) {
  const { kube, objects, network } = cluster;
  const seen = { requests: [], probePods: [] };
  const nodeSession = cluster.openSession({ id: "kubelets" });
  const notFound = (name) => [404, { kind: "Status", reason: "NotFound", code: 404, details: { name } }];

  function startProbePod(pod) {
    const host = network.hosts.get(pod.spec.nodeName);
    const podIP = pod.spec.hostNetwork ? host.address : host.podAddress;
    const status = {
      phase: "Running",
      podIP,
      containerStatuses: [{ name: "probe", ready: true, state: { running: {} } }],
    };
    seen.probePods.push(pod.metadata.name);
    return objects.put({ ...pod, metadata: { ...pod.metadata, uid: randomUUID() }, status });
  }

  async function list({ ref, selection, query }) {
    const items = await kube.list(
      { groups: [groupOf(ref.apiVersion)], plural: ref.plural },
      Whole,
      selection,
    );
    if (items === absent) return [404, "404 page not found"];
    const from = Number(query.continue || 0);
    const to = from + Number(query.limit || items.length);
    const metadata = {
      resourceVersion: String(objects.revision),
      continue: to < items.length ? String(to) : undefined,
    };
    return [200, { kind: `${items[0]?.kind ?? ""}List`, metadata, items: items.slice(from, to) }];
  }

  async function answer(request, parsed) {
    const { url, ref, subresource, query } = parsed;
    if (url.pathname === "/apis") {
      return [
        200,
        { groups: CUSTOM_GROUPS.map((name) => ({ name, versions: [{ groupVersion: `${name}/v1` }] })) },
      ];
    }
    if (request.method === "GET") {
      const page = kube.pages
        .map((candidate) => candidate(url.pathname, query))
        .find((body) => body !== undefined);
      if (page !== undefined) return [200, page];
      if (!ref.plural || subresource) return notFound(ref.name);
      if (!ref.name) return list(parsed);
      const object = await kube.getObject(ref, Whole);
      return object === absent ? notFound(ref.name) : [200, object];
    }

    const body = await json(request).catch(() => ({}));
    if (query.dryRun || body.dryRun) return [200, {}];
    const probe = (pod) => pod?.metadata.labels?.["app.kubernetes.io/name"] === "kubemend-probe";
    if (request.method === "POST") {
      if (probe(body)) return [201, startProbePod(body)];
      const name = body.metadata.name ?? `${body.metadata.generateName}${seen.requests.length}`;
      return [201, { metadata: { uid: await kube.create({ ...ref, kind: body.kind, name }, body) } }];
    }
    const live = objects.find(ref.plural, idOf(ref));
    if (!live) return notFound(ref.name);
    if (request.method === "DELETE")
      await (probe(live) ? objects.remove(ref.plural, idOf(ref)) : kube.delete(ref));
    else {
      const version = Array.isArray(body)
        ? body.find(({ path }) => path === "/metadata/resourceVersion").value
        : body.metadata.resourceVersion;
      await kube.patch(ref, version, Array.isArray(body) ? { json: body } : { merge: body });
    }
    return [200, live];
  }

  function watch({ ref, selection }, response) {
    const send = ({ type, plural, object }) => {
      if (plural !== ref.plural || !isSelected(object, selection)) return;
      response.write(`${JSON.stringify({ type: type === "deleted" ? "DELETED" : "MODIFIED", object })}\n`);
    };
    response.flushHeaders();
    objects.changes.on("change", send);
    response.on("close", () => objects.changes.off("change", send));
  }

  const server = createServer(async (request, response) => {
    seen.requests.push(`${request.method} ${decodeURIComponent(request.url)}`);
    const parsed = parse(request);
    if (parsed.query.watch) return watch(parsed, response);
    const [code, body] = await answer(request, parsed).catch((error) => {
      const code = error.kind === "conflict" ? 409 : 500;
      return [code, { kind: "Status", code, message: error.message }];
    });
    response.writeHead(code, {
      "content-type": typeof body === "string" ? "text/plain" : "application/json",
    });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });

  new WebSocketServer({ server }).on("connection", async (socket, request) => {
    const { url, ref } = parse(request);
    const words = url.searchParams.getAll("command");
    seen.requests.push(`EXEC ${words.join(" ").slice(0, 100)}`);
    const { spec, metadata } = objects.find("pods", idOf(ref));
    const argv = (words[0] === "chroot" ? words.slice(2) : words).map((word) =>
      word.replace(/^\/host(?=\/|$)/, ""),
    );
    const command = {
      access: metadata.labels["kubemend.io/access"],
      argv: () => argv,
      parse: (result) => result,
    };
    const { exitCode, stdout, stderr } = await nodeSession
      .shell({ node: spec.nodeName })
      .run(command)
      .catch(() => ({ exitCode: 127, stdout: "", stderr: `${argv[0]}: not found` }));
    const status =
      exitCode === 0
        ? { status: "Success" }
        : { status: "Failure", details: { causes: [{ reason: "ExitCode", message: String(exitCode) }] } };
    for (const [channel, text] of [stdout, stderr, JSON.stringify(status)].entries()) {
      socket.send(Buffer.concat([Buffer.of(channel + 1), Buffer.from(text)]));
    }
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  const { name } = cluster;
  return {
    ...seen,
    kubeconfig: JSON.stringify({
      "current-context": name,
      clusters: [
        {
          name,
          cluster: { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true },
        },
      ],
      users: [{ name, user: { token: "none" } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    }),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
