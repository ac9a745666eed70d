import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { chatHandler } from "../../../functions/chatops/handler.ts";
import { iso } from "../../../shared/domain/time.ts";
import { kubemend } from "../../released/support.ts";
import { explainedIncident } from "../../support/explained-incident.ts";
import { startServer } from "../../support/front-door.ts";
import { escalation, save, storm } from "../../support/on-call.ts";

// The routes, the CLI, chat and the post-mortem. The console's part is in test/services/console.test.ts.

const folder = mkdtempSync(join(tmpdir(), "kubemend-on-call-"));
let server;
beforeAll(async () => {
  server = await startServer({ roles: ["api"] });
});
afterAll(() => server.stop().then(() => rmSync(folder, { recursive: true })));

const post = (path, body, as) => server.call("POST", `/api/v1/${path}`, { body, as });
const postMortemOf = async (id) => (await server.call("GET", `/incidents/${id}/post-mortem.md`)).text;
async function cli(line) {
  const env = { KUBEMEND_URL: server.url, KUBEMEND_TOKEN: "operator-token" };
  const { code, stdout, stderr } = await kubemend(folder, line, env);
  expect(code, stderr).toBe(0);
  return stdout;
}
async function chat(line) {
  const actor = { name: "U1", via: "slack C1" };
  const { parts } = await chatHandler(server.runtime).command(line, {
    name: "U1",
    reader: actor,
    operator: actor,
  });
  return parts.flatMap(({ heading, lines }) => [heading, ...lines]).join("\n");
}

test("an escalation is taken, noted and closed from the CLI and chat by its short id, and the post-mortem has it all", async () => {
  const id = "escalation-1a2b3c4d";
  await save(server, escalation(id));
  const listed = async (query) => (await server.get(`incidents?${query}`)).items.map((one) => one.id);
  expect([await listed("waiting=true"), await listed("status=open")]).toEqual([[id], []]);
  expect(await chat("incidents")).toMatch(/Waiting for a person \(1\)\n• 1a2b3c4d/);
  expect(await chat("status")).toContain("1 waiting for a person");
  for (const verb of ["take", "note", "close"])
    expect((await post(`incidents/${id}/${verb}`, { text: "x" }, "viewer")).status).toBe(403);

  expect(await cli("take 1a2b3c4d")).toMatch(/escalated \(taken\).*\nTaken by operator/);
  await cli("note 2b3c4d the disk was full");
  expect(await chat('note 1a2b3c4d ran "du" --max-depth 1\n```\n# not a heading')).toContain("is added");
  expect(await chat("close 1a2b3c4d --reason freed /var")).toContain("Closed by U1. freed /var.");
  expect([await listed("waiting=true"), await listed("status=escalated")]).toEqual([[], [id]]);
  expect(await cli("incidents show 1a2b3c4d")).toMatch(
    /escalated \(closed\)[\s\S]*Notes[\s\S]*the disk was full/,
  );

  const document = await postMortemOf(id);
  expect(document).toMatch(
    /\| Taken \| by operator from api[\s\S]*## Notes\n\nClosed by U1. freed \/var.[\s\S]*the disk was full/,
  );
  expect(document).toContain('````text\nran "du" --max-depth 1\n```\n# not a heading\n````');
  expect(document + (await chat("incidents 1a2b3c4d"))).not.toMatch(/\d\dT\d\d:/);
});

test("the end of an id must name one incident", async () => {
  await save(server, ...["a-twin00", "b-twin00"].map((id) => escalation(id, { standing: false })));
  expect(await server.get("incidents/twin00")).toMatchObject({
    status: 400,
    detail: expect.stringContaining("More than one"),
  });
  expect(await server.get("incidents/win00")).toMatchObject({ status: 404 });
});

test("the CLI and chat name a pause beside an approval, and end it alone", async () => {
  await save(server, explainedIncident("paused-plan", "docs/safety.md"));
  const { json: pause } = await post("pause", { cluster: "prod", reason: "the upgrade" });
  await post("pause", { for: "1h", reason: "a drill" });
  for (const said of [
    await chat("incidents paused-plan"),
    await cli("approve paused-plan --plan aaaaaa"),
    await chat("approve paused-plan"),
  ]) {
    expect(said).toContain("operator paused repairs in prod (the upgrade)");
    expect(said).toContain("until every pause has ended");
  }
  expect(await cli(`resume --pause ${pause.id}`)).toMatch(
    /^Ended that pause.\nPaused: [^\n]*a drill[^\n]*\n$/,
  );
  await chat("resume --breaker");
  expect((await server.get("status")).pauses).toHaveLength(1);
  await post("resume");
});

test("an approval is sent although the pauses cannot be read", async () => {
  await save(server, explainedIncident("unknown-pauses", "docs/safety.md"));
  const fleet = vi.spyOn(server.runtime.fleet, "list").mockRejectedValueOnce(new Error("no fleet"));
  onTestFinished(() => fleet.mockRestore());
  expect(await cli("approve unknown-pauses --plan aaaaaa")).toContain(
    "Whether repairs are paused is unknown",
  );
  expect((await server.get("incidents/unknown-pauses")).approval).toMatchObject({ by: "operator" });
});

test("a new pause says how to end it alone, and an empty list says that its cluster is mistyped", async () => {
  await cli(/kubemend (resume --pause \w+)/.exec(await cli("pause --cluster prod"))[1]);
  expect((await server.get("status")).pauses).toEqual([]);
  const env = { KUBEMEND_URL: server.url, KUBEMEND_TOKEN: "operator-token" };
  expect(await kubemend(folder, "incidents list --cluster prdo", env)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("no cluster named prdo. The clusters are: prod."),
  });
});

test("two long reasons, given at once, are both shown whole", async () => {
  await save(server, explainedIncident("rejected-twice", "docs/safety.md"));
  const reasons = ["a", "b"].map((letter) => `${letter.repeat(997)}END`);
  await Promise.all([
    post("incidents/rejected-twice/reject", { reason: reasons[0] }),
    chat(`reject rejected-twice --reason ${reasons[1]}`),
  ]);
  const page = (await server.call("GET", "/incidents/rejected-twice")).text;
  for (const text of [page, await postMortemOf("rejected-twice"), await cli("incidents show rejected-twice")])
    for (const reason of reasons) expect(text).toContain(reason);
  expect(await chat("incidents rejected-twice")).toMatch(/[ab]{997}END/);
});

test("of 1,201 signals the first and the last always show, and each cut is marked", async () => {
  await storm(server, "storm", 1201);
  const { signals } = await server.get("incidents/storm/export");
  expect([signals.length, signals[0].name, signals.at(-1).name]).toEqual([1000, "TheOpener", "TheLatest"]);
  expect(await postMortemOf("storm")).toMatch(
    /TheOpener[\s\S]*1181 more signals[\s\S]*the 1201 signals, 1000 in all/,
  );
  expect(await cli("incidents show storm")).toMatch(/TheOpener[\s\S]*1191 more[\s\S]*TheLatest/);
  expect((await server.get("signals?name=theopener%20")).total).toBe(1);
});

test("a range of days includes its last, and a wrong date is refused with an example", async () => {
  await save(server, escalation("in-march", { standing: false }, Date.parse("2020-03-01T23:59:00Z")));
  const total = async (query) => (await server.get(`incidents?${query}`)).total;
  expect([await total("since=2020-03-01&until=2020-03-01"), await total("until=2020-02-29")]).toEqual([1, 0]);
  expect((await server.get("incidents?since=yesterday")).detail).toContain("such as 2026-03-01");
  expect(await cli("incidents list --until 2020-03-01 --node N1 --search KUBELET")).toContain("in-march");
});

test("a fault that has gone asks nothing more, but its post-mortem keeps what was asked", async () => {
  await save(server, escalation("cleared", { standing: false, waiting: false, clearedAt: iso(Date.now()) }));
  for (const text of [await chat("incidents cleared"), await cli("incidents show cleared")]) {
    expect(text).toContain("fault has gone");
    expect(text).not.toContain("kubelet's journal");
  }
  expect(await postMortemOf("cleared")).toContain("kubelet's journal");
});
