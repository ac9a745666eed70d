import { describe, expect, test } from "vitest";
import { postMortem } from "../../../functions/views/post-mortem.ts";
import { redactBundle } from "../../../functions/views/redact-bundle.ts";
import { replay } from "../../../functions/worker/diagnosis/replay.ts";
import { redactData, redactText, secretsIn } from "../../../shared/domain/redact.ts";
import { noticesBench, OPERATOR } from "../../support/notices-bench.ts";

const VALUE = "s3cretvalue00000";

describe("redaction", () => {
  test.each([
    `postgres://app:${VALUE}@db/app`,
    `redis://:${VALUE}@cache`,
    `curl -H "Authorization: Bearer ${VALUE}"`,
    `sent Bearer ${VALUE}`,
    `kubeadm join 10.0.0.1:6443 --token abc123.${VALUE}`,
    `the file has abc123.${VALUE}.`,
    `--certificate-key ${VALUE}`,
    `K10${"a".repeat(64)}::server:${VALUE}`,
    `eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJrOHMifQ.${VALUE}`,
    `-----BEGIN RSA PRIVATE KEY-----\n${VALUE}\n-----END RSA PRIVATE KEY-----`,
    `-----BEGIN PRIVATE KEY-----\n${VALUE}`,
    `xoxb-1-${VALUE}`,
    `https://hooks.slack.com/services/T0/B0/${VALUE}`,
    `https://flow.test/run?api-version=1&sig=${VALUE}`,
    `DB_PASSWORD=${VALUE}`,
    `{"apiKey":"${VALUE}"}`,
    `token: ${VALUE}`,
    `    client-key-data: ${VALUE}`,
  ])("masks %j", (text) => {
    expect(redactText(text)).toContain("REDACTED");
    expect(redactText(text)).not.toContain(VALUE);
  });

  test.each([
    "The bootstrap token abc123 has expired",
    "token: expired",
    "Basic authentication failed",
    "kubeadm join --token <token>",
    "secretName=calico-tls",
    "node01.internalnetwork1.example.com",
    "https://10.0.0.1:6443/api registry.test:5000/calico/node@sha256:0123abcd",
    "FELIX_VXLANENABLED=false",
  ])("leaves %j", (text) => {
    expect(redactText(text)).toBe(text);
  });

  test("goes by a key's name only where other people choose the keys", () => {
    const env = [
      { name: "ETCD_PASSWORD", value: "a" },
      { name: "IP", value: "autodetect" },
    ];
    expect(
      redactData({ token: "expired", password: "a", labels: { api_key: "a", node: "n1" }, env }),
    ).toEqual({
      token: "expired",
      password: "REDACTED",
      labels: { api_key: "REDACTED", node: "n1" },
      env: [{ name: "ETCD_PASSWORD", value: "REDACTED" }, env[1]],
    });
  });
});

test("an exported incident has no secrets, still replays, and reads as a post-mortem", async () => {
  const { prod, engineApi, runtime, alertAbout, incidentIn } = await noticesBench({});
  const ownToken = runtime.config.tokens[0].token.reveal();
  prod.objects.edit("nodes", "n1", { metadata: { annotations: { "backup.test/token": VALUE } } });
  prod.setVxlanEnabled(false);
  const labels = { alertname: "PodsCannotTalk", node: "n1", db_password: VALUE, note: `saw ${ownToken}` };
  await engineApi.accept([
    alertAbout("n1", "prod", { labels, summary: `scrape https://u:${VALUE}@n1 failed` }),
  ]);
  const { id, plan } = await incidentIn("awaiting-approval");
  await engineApi.approve(id, plan.hash, OPERATOR);
  await incidentIn("repaired");

  const stored = await engineApi.bundle(id, OPERATOR);
  const exported = redactBundle(stored, secretsIn(runtime.config));
  const document = postMortem(exported);
  for (const secret of [VALUE, ownToken]) {
    expect(JSON.stringify(stored)).toContain(secret);
    expect(JSON.stringify(exported) + document).not.toContain(secret);
  }
  expect(postMortem(stored)).not.toContain(VALUE);

  const replayed = replay(JSON.parse(JSON.stringify(exported.caseFile)), runtime.playbooks);
  expect(replayed).toEqual(replay(stored.caseFile, runtime.playbooks));
  expect(replayed.plan.hash).toBe(plan.hash);

  expect(document.match(/^## .*/gm)).toEqual(
    expect.arrayContaining([
      "## Cause",
      "## Repair",
      "## Proof: it works",
      "## Permanent fix",
      "## Timeline",
      "## Signals",
    ]),
  );
  expect(document).toContain("by on-call from api");
  expect(document).toContain(stored.journal.at(-1).hash);
});
