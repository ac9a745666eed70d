import { join } from "node:path";
import { run } from "../../lab/harness/process.ts";
import { KUBEMEND, TOKEN } from "../../services/servers/kubemend.ts";
import { startMoto } from "../../services/servers/moto.ts";
import { startPostgres } from "../../services/servers/postgres.ts";
import { urlEvent } from "../../stand-ins/lambda.ts";
import { compare, median, quick, timed } from "../measure.ts";

const STARTS = quick ? 1 : 5;
const COLD_START = [process.execPath, join(import.meta.dirname, "../programs/cold-start.mjs")];

let serial = 0;
function alertEvent() {
  const alerts = [{ status: "firing", labels: { alertname: "KubeNodeUnreachable", node: `n${++serial}` } }];
  const request = {
    method: "POST",
    url: "/webhooks/alertmanager",
    headers: { authorization: `Bearer ${TOKEN}` },
  };
  return JSON.stringify(urlEvent(request, JSON.stringify({ alerts })));
}

export async function measure(using) {
  const [postgres, moto] = [await using(startPostgres()), await using(startMoto())];
  const config = {
    store: { url: await postgres.newDatabase() },
    queue: { url: await moto.newQueue() },
    clusters: [{ name: "prod" }],
    tokens: [{ name: "bench", role: "sender", token: TOKEN }],
  };
  // The sandbox has unset NODE_EXTRA_CA_CERTS, which would slow every start alike and flatter the ratio.
  const env = { ...moto.env, KUBEMEND_CONFIG_TEXT: JSON.stringify(config) };
  const starting = (argv) => async () => {
    const times = [];
    for (let start = 0; start < STARTS; start++) times.push(await timed(() => run(argv(), { env })));
    return median(times);
  };

  const results = [];
  for (const [work, atMost, argv] of [
    ["`kubemend --help`", 4, () => [...KUBEMEND, "--help"]],
    ["The intake Lambda's cold start, until its handler is loaded", 8, () => COLD_START],
    [
      "The same, until its first alert is stored, queued and answered",
      8,
      () => [...COLD_START, alertEvent()],
    ],
  ]) {
    await run(argv(), { env });
    const figures = await compare(
      starting(argv),
      starting(() => [process.execPath, "-e", "0"]),
    );
    results.push({ work, against: "`node -e 0`", unit: "ms", atMost, ...figures });
  }
  return results;
}
