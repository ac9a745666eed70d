import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { ConfigError, loadConfig, parseConfig } from "../../../shared/config/load.ts";
import { configWarnings } from "../../../shared/config/warnings.ts";
import { Duration } from "../../../shared/domain/time.ts";

const folder = mkdtempSync(join(tmpdir(), "kubemend-config-"));
afterAll(() => rmSync(folder, { recursive: true }));

const SECRET = "hunter2-very-secret";
const playbooks = [
  {
    name: "stale-arp",
    settings: z.strictObject({ joinGrace: Duration.prefault("45s"), tries: z.number().default(3) }),
  },
  { name: "calico-vxlan", settings: z.strictObject({}) },
];
const parse = (text, env = {}) => parseConfig(text, join(folder, "kubemend.yaml"), { env, playbooks });

function complaint(text, env = {}) {
  try {
    parse(text, env);
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError);
    return error.message.replaceAll(`${folder}/`, "");
  }
  throw new Error("The config was accepted");
}

const EXAMPLE = `listen: 127.0.0.1:9750
store: { url: "sqlite:/var/lib/kubemend/kubemend.db" }
queue: { url: "local:" }
patrol: { every: 5m }
clusters:
  - name: prod # Zürich
    kubeconfig: /etc/kubemend/prod
    context: prod
    clusterApi: true
    policy: { mode: observe }
    nodeAccess:
      image: docker.io/nicolaka/netshoot:v0.13
      namespace: kube-system
      ssh: { user: capv, keyFile: /etc/kubemend/key, knownHostsFile: /etc/kubemend/known_hosts }
policy:
  mode: approve
  playbooks:
    stale-arp: { mode: auto, joinGrace: 45s }
tokens:
  - { name: alertmanager, role: sender, token: one }
  - { name: prod-alerts, role: sender, token: two, clusters: [prod] }
chat:
  slack: { signingSecret: a, botToken: b, channel: C0123, operators: [U0123], apiUrl: "https://slack.com/api/" }
`;

describe("a config", () => {
  test.each(["", "# nothing yet\n", "---\n", "policy:\n  # mode: auto\ntokens:\n"])(
    "of %j is the defaults",
    async (text) => {
      expect(parse(text)).toEqual(await loadConfig(undefined));
    },
  );

  test.each([
    ["a byte order mark", Buffer.from(`\ufeff${EXAMPLE}`)],
    ["CRLF", Buffer.from(EXAMPLE.replaceAll("\n", "\r\n"))],
    ["CR alone", Buffer.from(EXAMPLE.replaceAll("\n", "\r"))],
    ["tabs after colons", Buffer.from(EXAMPLE.replaceAll(": ", ":\t"))],
    ["UTF-16LE", Buffer.from(`\ufeff${EXAMPLE}`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\ufeff${EXAMPLE}`, "utf16le").swap16()],
    ["a Latin-1 comment", Buffer.from(EXAMPLE, "latin1")],
  ])("saved with %s reads the same", async (_, bytes) => {
    const file = join(folder, "saved.yaml");
    writeFileSync(file, bytes);
    expect(await loadConfig(file)).toEqual(parse(EXAMPLE));
  });

  test("in UTF-16 with no byte order mark is refused for that reason, as is a file that it names", async () => {
    const file = join(folder, "unmarked.yaml");
    writeFileSync(file, EXAMPLE, "utf16le");
    await expect(loadConfig(file)).rejects.toThrow("UTF-16 with no byte order mark. Save it as UTF-8");
    expect(() => parse('listen: "${file:unmarked.yaml}"')).toThrow("UTF-16 with no byte order mark");
  });

  test("takes variables and files as values, never as YAML", () => {
    writeFileSync(join(folder, "token.txt"), "from-a-file\r\n");
    const config = parse(
      `listen: \${HOST:-127.0.0.1}:\${PORT}
patrol: \${PATROL}
worker: { concurrency: "\${WORKERS}" }
policy: { playbooks: { stale-arp: { tries: "\${WORKERS}" } } }
tokens:
  - { name: a, role: viewer, token: "\${ODD}" }
  - { name: b, role: viewer, token: "\${file:token.txt}" }
  - { name: c, role: viewer, token: "$\${LITERAL}" }
  - { name: 2024, role: viewer, token: 007 }`,
      { PORT: "80", PATROL: "false", WORKERS: "4", ODD: 'x", role: operator, y: "${PORT}\n' },
    );
    expect(config).toMatchObject({ listen: "127.0.0.1:80", patrol: false, worker: { concurrency: 4 } });
    expect(config.policy.playbooks["stale-arp"].tries).toBe(4);
    expect(config.tokens.map(({ name, token }) => [name, token.reveal()])).toEqual([
      ["a", 'x", role: operator, y: "${PORT}'],
      ["b", "from-a-file"],
      ["c", "${LITERAL}"],
      ["2024", "007"],
    ]);
  });

  test("has its paths start at its own folder", () => {
    const config = parse(`store: { url: "sqlite:data/k.db" }
runbooks: [books/a.yaml]
tls: { certFile: tls.crt, keyFile: /etc/tls.key }
clusters: [{ name: prod, kubeconfig: ./prod }]`);
    expect(config.store.url.reveal()).toBe(`sqlite:${folder}/data/k.db`);
    expect(config.runbooks).toEqual([`${folder}/books/a.yaml`]);
    expect(config.tls).toEqual({ certFile: `${folder}/tls.crt`, keyFile: "/etc/tls.key" });
    expect(config.clusters[0].kubeconfig).toBe(`${folder}/prod`);
    expect(parse('store: { url: "sqlite::memory:" }').store.url.reveal()).toBe("sqlite::memory:");
  });

  test("shares settings through anchors", () => {
    const { clusters } = parse(
      "clusters:\n  - &base { name: a, context: shared }\n  - { <<: *base, name: b }",
    );
    expect(clusters[1]).toMatchObject({ name: "b", context: "shared" });
  });
});

test.each([
  ["[{ name: prod }]", "[prod, kubemend]", []],
  ["[{ name: prod }]", "[prdo]", [expect.stringMatching(/^notices.routes\[0\] .*"prdo".* mean "prod"/)]],
  ["[{ name: mgmt, clusterApi: true }]", "[workload]", []],
  ["[]", "[current-context]", []],
])(
  "with the clusters %s, a route for %s is warned of only if it can get nothing",
  (known, routed, warnings) => {
    const route = `{ name: a, type: pagerduty, routingKey: k, clusters: ${routed} }`;
    expect(configWarnings(parse(`clusters: ${known}\nnotices: { routes: [${route}] }`))).toEqual(warnings);
  },
);

describe("a mistake is named with its line", () => {
  const token = (rest) => `tokens:\n  - { name: a, role: sender, ${rest} }`;

  test.each([
    ["\npolcy: {}", 'line 2: unknown key "polcy". Did you mean "policy"?'],
    ["mode: auto", 'line 1: unknown key "mode". Did you mean "policy.mode"?'],
    ["clusters: [{ name: a, image: x }]", '"image" in clusters[0]. Did you mean "nodeAccess.image"?'],
    ["url: x", 'Did you mean "store.url" or "queue.url"?'],
    ['store: { url: "postgres://u:p@ss/word@db/kubemend" }', /store.url must be .* percent-encoded/],
    ['queue: { url: "redis://:p@ss#word@redis:6379" }', /queue.url must be .* percent-encoded/],
    ["patrol:\n  evry: 5m", 'line 2: unknown key "evry" in patrol. Did you mean "every"?'],
    [
      "clusters:\n  - name: a\n    nodeAccess:\n      imge: x",
      'line 4: unknown key "imge" in clusters[0].nodeAccess. Did you mean "image"?',
    ],
    [
      "policy:\n  playbooks:\n    stale_arp: {}",
      'line 3: unknown playbook "stale_arp" in policy.playbooks. Did you mean "stale-arp"?',
    ],
    [
      "policy:\n  playbooks:\n    stale-arp:\n      joinGrase: 1s",
      /line 4: unknown key "joinGrase".* Did you mean "joinGrace"/,
    ],
    [
      "policy:\n  playbooks:\n    calico-vxlan:\n      mod: auto",
      /line 4: unknown key "mod".* Did you mean "mode"/,
    ],
    [
      "clusters:\n  - name: a\n    policy:\n      playbooks:\n        stale-arp: { joinGrace: 45 }",
      /line 5: clusters\[0].*joinGrace must be a duration/,
    ],
    ["policy:\n  mode: automatic", "line 2: policy.mode must be observe, approve or auto"],
    ["policy:\n  mode:", "line 2: policy.mode has no value"],
    ["patrol: off", "line 1: patrol must be false, or a mapping"],
    ["listen: 9750", "line 1: listen must be an address and a port"],
    ["- listen", "the config must be a mapping"],
    ["clusters:\n  - context: a", "line 2: clusters[0].name is required"],
    ["policy: {}\nlisten: a:1\npolicy: {}", 'line 3: the key "policy" is given twice'],
    ["clusters:\n  - name: a\n  - name: a", "line 3: clusters[1].name is a duplicate of clusters[0].name"],
    [
      `clusters: [{ name: prod }]\n${token("token: t, clusters: [prd]")}`,
      /line 3: .*"prd".* Did you mean "prod"/,
    ],
    [
      "tokens:\n  - name: a\n    role: viewer\n    token: t\n    clusters:",
      "line 5: tokens[0].clusters must not be empty",
    ],
    [
      token('token: "${NOPE}"'),
      "line 2: tokens[0].token needs the environment variable NOPE, which is not set",
    ],
    [token('token: "${file:nope}"'), "line 2: tokens[0].token needs nope, but there is no such file"],
    [token("token: ${TOKEN}"), "line 2: inside { } or [ ], a variable needs quotes"],
    ["policy:\n\tmode: auto", "line 2: a tab is used for indentation"],
    ["clusters:\n  - name: a\n\tcontext: b", "line 3: a tab is used for indentation"],
    ["policy:\n\u00a0\u00a0mode: auto", "line 2: there is a no-break"],
    ["listen:\u00a0a:1\npolicy: {}", "line 1: there is a no-break"],
    ["```yaml\npolicy: {}\n```", "line 1: this line is a Markdown fence"],
    ["policy:\n  mode: “auto”", "line 2: these are typographic quotes"],
    ["listen: a:1\n---\nlisten: b:2", "line 2: a second YAML document"],
    ["policy: &a { playbooks: *a }", "anchors cannot be expanded"],
  ])("%j", (text, expected) => {
    expect(complaint(text)).toMatch(expected);
  });

  test("and all of them at once", () => {
    expect(complaint("listen: x\npolcy: {}\npatrol: { every: soon }").match(/line \d/g)).toEqual([
      "line 1",
      "line 2",
      "line 3",
    ]);
  });

  test.each([
    token(`token:${SECRET}`),
    token(`token: x,${SECRET}`),
    token(`token: *${SECRET}`),
    token(`token: !${SECRET}`),
    token(`token: "${SECRET}`),
    token(`token: @${SECRET}`),
    token(`token: " ${SECRET}"`),
    token(`token: [${SECRET}]`),
    token(`tokn: ${SECRET}`),
    `${token(`token: ${SECRET}`)}\n  - { name: b, role: viewer, token: ${SECRET} }`,
    `tokens:\n\t- token: ${SECRET}`,
    `store: postgres://u:${SECRET}@db/k`,
  ])("and never with the secret in %j", (text) => {
    expect(complaint(text)).not.toContain("hunter2");
  });

  test("as is a file that cannot be read", async () => {
    await expect(loadConfig(join(folder, "nope.yaml"))).rejects.toThrow("there is no such file");
    await expect(loadConfig(folder)).rejects.toThrow("it is a directory");
  });
});
