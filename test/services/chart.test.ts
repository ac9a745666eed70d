import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { parseConfig } from "../../shared/config/load.ts";
import { exampleIn } from "../support/doc-examples.ts";
import { chart, render, root, templateText, tool } from "../support/helm.ts";

const folder = mkdtempSync(join(tmpdir(), "kubemend-chart-"));
afterAll(() => rmSync(folder, { recursive: true }));
function file(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const EVERYTHING = {
  mode: "auto",
  clusterName: "prod",
  existingSecret: "mine",
  hostNetwork: true,
  apiServer: "https://10.0.0.5:6443",
  imagePullSecrets: ["registry"],
  probes: { imagePullSecrets: ["probe-registry"] },
  scale: { enabled: true },
  clusterApi: { enabled: true, kubeconfigSecrets: [{ namespace: "fleet", names: ["a-kubemend"] }] },
  tls: { existingSecret: "tls" },
  proxy: { url: "http://proxy.test:3128", noProxy: [".corp.test"] },
  caBundle: { configMap: "corp-ca" },
  serviceMonitor: {
    enabled: true,
    labels: { release: "monitoring" },
    prometheusAccount: "monitoring/prometheus-k8s",
    nodeLocalDns: true,
  },
  prometheusRule: { enabled: true, runbookBaseUrl: "https://git.test/kubemend/" },
  alertmanagerConfig: { enabled: true, matcherStrategy: "None" },
  config: {
    patrol: { every: "1m" },
    policy: { coolDown: "1m" },
    clusters: [{ name: "edge", kubeconfig: "/k" }],
  },
};
const [usual, everything] = [render(), render(EVERYTHING)];
const podsOf = ({ all }) => all("Deployment").map(({ spec }) => spec.template.spec);

/** As the service reads it, with each key of the Secret holding its own name. */
function configOf({ one }) {
  const text = one("ConfigMap").data["config.yaml"].replace(/\/etc\/kubemend\/secrets\/([\w-]+)/g, (_, key) =>
    file(key, { "store-url": "postgres://db.test/k", "queue-url": "redis://redis.test" }[key] ?? key),
  );
  return parseConfig(text, "config.yaml", { env: { KUBEMEND_LISTEN_PORT: "9750" } });
}

test.each(readdirSync(chart).filter((name) => /^values.*yaml$/.test(name)))(
  "helm lint passes with %s",
  (name) => {
    expect(tool("helm", ["lint", "--strict", chart, "--values", join(chart, name)])).toContain(
      "0 chart(s) failed",
    );
  },
);

test("it renders the same every time, holds no Secret, and has the package's version", () => {
  expect(templateText(EVERYTHING)).toBe(templateText(EVERYTHING));
  expect([...usual.all("Secret"), ...everything.all("Secret")]).toEqual([]);
  const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  expect(podsOf(usual)[0].containers[0].image).toBe(`localhost/kubemend:${version}`);
});

test("by default it is one replica with a volume, in approve mode", () => {
  expect(usual.all("Deployment")).toMatchObject([{ spec: { replicas: 1, strategy: { type: "Recreate" } } }]);
  expect(usual.all("PersistentVolumeClaim")).toHaveLength(1);
  expect(configOf(usual)).toMatchObject({
    policy: { mode: "approve" },
    clusters: [{ nodeAccess: { pods: true, namespace: usual.one("Namespace").metadata.name } }],
  });
});

test("at scale the API and the workers are apart, and can share a node's network", () => {
  const containers = podsOf(everything).map(({ containers: [container] }) => container);
  expect(containers.map(({ args, ports }) => [args.at(-1), ports[0].containerPort])).toEqual([
    ["api", 9750],
    ["worker,watch", 9751],
  ]);
  expect(everything.all("PersistentVolumeClaim")).toEqual([]);
  const config = configOf(everything);
  expect([config.store.url.reveal(), config.queue.url.reveal()]).toEqual([
    "postgres://db.test/k",
    "redis://redis.test",
  ]);
  expect(config).toMatchObject({
    policy: { mode: "auto", coolDown: 60_000 },
    clusters: [{ name: "prod", server: EVERYTHING.apiServer, clusterApi: true }, { name: "edge" }],
    tokens: [{ role: "sender" }, { role: "viewer" }, { role: "operator" }],
  });
  const [api] = everything.all("Deployment");
  expect(api.spec.template.metadata.labels).toMatchObject(everything.one("Service").spec.selector);
});

test("every pod is non-root and read-only, with probes and a volume for each mount", () => {
  for (const {
    securityContext,
    containers: [container],
    volumes,
  } of [...podsOf(usual), ...podsOf(everything)]) {
    expect(securityContext.runAsNonRoot).toBe(true);
    expect(container).toMatchObject({
      securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false },
      livenessProbe: { httpGet: { path: "/healthz" } },
      readinessProbe: { httpGet: { path: "/readyz" } },
    });
    expect(container.volumeMounts.map(({ name }) => name)).toEqual(volumes.map(({ name }) => name));
  }
});

test("a locked-down site gets its proxy, CA and TLS, and the API server bypasses the proxy", () => {
  const [
    {
      containers: [{ env, readinessProbe }],
      dnsPolicy,
      tolerations,
    },
  ] = podsOf(everything);
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  expect(variables).toMatchObject({
    HTTPS_PROXY: "http://proxy.test:3128",
    NODE_EXTRA_CA_CERTS: "/etc/kubemend/ca/ca.crt",
  });
  expect(variables.NO_PROXY.split(",")).toEqual(expect.arrayContaining(["10.0.0.5", ".corp.test"]));
  expect(readinessProbe.httpGet.scheme).toBe("HTTPS");
  expect(dnsPolicy).toBe("Default");
  expect(tolerations.map(({ key }) => key)).toContain("node.kubernetes.io/not-ready");
});

test("without the server, it installs only an account for a kubemend elsewhere", () => {
  const { all, allows } = render({ server: false, mode: "observe" });
  expect([...all("Deployment"), ...all("Service"), ...all("PersistentVolumeClaim")]).toEqual([]);
  expect(all("Secret")).toMatchObject([{ type: "kubernetes.io/service-account-token" }]);
  expect(allows({ verb: "list", resource: "nodes" })).toBe(true);
});

test.each([
  [{ mode: "yolo" }, "/mode"],
  [{ hostNetwrok: true }, "hostNetwrok"],
  [{ rbac: { workloads: [] } }, "workloads"],
  [{ config: { policy: { mode: "auto" } } }, "rights follow it"],
  [
    { mode: "observe", config: { policy: { playbooks: { "stale-arp": { mode: "auto" } } } } },
    "stale-arp cannot",
  ],
  [{ mode: "observe", rbac: { extraRules: [{ verbs: ["get", "patch"] }] } }, "only the verbs"],
  [{ probes: { namespace: "kube-system" } }, "the probes' own"],
  [{ scale: { enabled: true } }, "needs existingSecret"],
  [{ persistence: { type: "local" } }, "persistence.local.node"],
  [{ existingSecret: "mine", alertmanagerConfig: { enabled: true } }, "alerts about nodes have none"],
])("the values %j are refused", (values, reason) => {
  expect(() => templateText(values)).toThrow(reason);
});

test.each([
  ["deploy.md", "slack-bot-token"],
  ["deploy.md", "secrets/edge-1"],
  ["security.md", "kubeconfigSecrets: ["],
  ["monitoring.md", "runbookBaseUrl"],
])("the values in %s with %s make a config that the service takes", (page, text) => {
  const values = parse(exampleIn(page, text));
  const config = configOf(render({ existingSecret: "mine", ...values }));
  expect(config.tokens.map(({ name }) => name)).toContain("operator");
});

describe("monitoring", () => {
  test("the PrometheusRule has every rule in infra/prometheus, and promtool takes it", () => {
    const rulesFolder = join(root, "infra/prometheus");
    const shipped = readdirSync(rulesFolder)
      .filter((name) => name.endsWith(".rules.yaml"))
      .flatMap((name) => parse(readFileSync(join(rulesFolder, name), "utf8")).groups);
    const { spec } = everything.one("PrometheusRule");
    const linked = JSON.stringify(shipped).replaceAll(
      '"runbook_url":"docs/',
      '"runbook_url":"https://git.test/kubemend/docs/',
    );
    const remedy = "Run: cp infra/prometheus/*.rules.yaml infra/helm/kubemend/rules/";
    expect(spec.groups, remedy).toHaveLength(shipped.length);
    expect(spec.groups, remedy).toEqual(expect.arrayContaining(JSON.parse(linked)));
    expect(tool("promtool", ["check", "rules", file("rules.yaml", stringify(spec))])).toContain("SUCCESS");
  });

  test("a packaged chart still has the rules", () => {
    const [archive] = /\/\S+\.tgz/.exec(tool("helm", ["package", chart, "--destination", folder]));
    const rendered = tool("helm", ["template", archive, "--set", "prometheusRule.enabled=true"]);
    expect(rendered).toContain("alert: CalicoVxlanDeviceMissing");
  });

  test("the chart holds no link, which npm would leave out of the package", () => {
    expect(tool("find", [chart, "-type", "l"])).toBe("");
  });

  test("the ServiceMonitor finds both Services", () => {
    const { selector, endpoints } = everything.one("ServiceMonitor").spec;
    const found = {
      metadata: { labels: selector.matchLabels },
      spec: { ports: [{ name: endpoints[0].port }] },
    };
    expect(everything.all("Service")).toMatchObject([found, found]);
  });

  test("kube-prometheus's account may find targets in the release's namespace, and nothing more", () => {
    const may = (verb, resource, group = "", namespace = "kubemend") =>
      everything.allows({ verb, group, resource, namespace }, "prometheus-k8s");
    for (const verb of ["list", "watch"]) {
      expect([
        may(verb, "services"),
        may(verb, "pods"),
        may(verb, "endpointslices", "discovery.k8s.io"),
      ]).not.toContain(false);
    }
    expect([may("get", "secrets"), may("delete", "pods"), may("list", "pods", "", "web")]).not.toContain(
      true,
    );
    expect(everything.all("RoleBinding").flatMap(({ subjects }) => subjects)).toContainEqual({
      kind: "ServiceAccount",
      namespace: "monitoring",
      name: "prometheus-k8s",
    });
  });

  test("the PodMonitor finds nodelocaldns as Kubespray runs it, and names the node", () => {
    expect(everything.one("PodMonitor")).toMatchObject({
      metadata: { labels: { release: "monitoring" } },
      spec: {
        namespaceSelector: { matchNames: ["kube-system"] },
        selector: { matchLabels: { "k8s-app": "node-local-dns" } },
        podMetricsEndpoints: [{ port: "metrics", relabelings: [{ targetLabel: "node" }] }],
      },
    });
  });

  const plainFile = join(root, "infra/alertmanager/alertmanager.yaml");
  const receiversOf = (...labels) =>
    tool("amtool", ["config", "routes", "test", `--config.file=${plainFile}`, ...labels]).trim();

  test("Alertmanager routes an alert with no namespace to kubemend, and still to whoever had it", () => {
    expect(receiversOf("alertname=CalicoVxlanDeviceMissing", "node=n1")).toBe("kubemend,on-call");
    expect(receiversOf("alertname=Watchdog")).toBe("kubemend,on-call");
  });

  test("the AlertmanagerConfig is that same route", () => {
    const [plain] = parse(readFileSync(plainFile, "utf8")).route.routes;
    const { route, receivers } = everything.one("AlertmanagerConfig").spec;
    expect(route).toEqual({
      receiver: plain.receiver,
      continue: plain.continue,
      groupBy: plain.group_by,
      groupWait: plain.group_wait,
      groupInterval: plain.group_interval,
      repeatInterval: plain.repeat_interval,
      routes: [expect.objectContaining({ repeatInterval: plain.routes[0].repeat_interval })],
    });
    expect(receivers[0].webhookConfigs[0]).toMatchObject({
      url: "https://kubemend.kubemend.svc:9750/webhooks/alertmanager",
      httpConfig: { authorization: { credentials: { name: "mine", key: "sender-token" } } },
    });
  });
});
