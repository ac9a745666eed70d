import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Lab } from "./lab.ts";
import { daemon, flags } from "./process.ts";

const shippedRules = join(import.meta.dirname, "../../../infra/prometheus");

interface MonitoringOptions {
  url: string;
  token: string;
  pendingFor?: string;
  rules?: string;
  collect?: string[];
  jobs?: object[];
}

/**
 * Real node_exporters, a real Prometheus with the shipped rules of `topic` as they are, and a real
 * Alertmanager that delivers to the kubemend at `url`, and keeps trying until that is up.
 * `pendingFor` shortens the wait of each rule. `rules` replace the shipped ones, `collect` adds flags to the
 * exporters, and `jobs` are further scrape configs.
 */
export async function startMonitoring(
  lab: Lab,
  topic: string,
  { url, token, pendingFor, collect = [], jobs = [], ...own }: MonitoringOptions,
) {
  const storage = mkdtempSync(join(lab.dir, "monitoring-"));
  const rules = own.rules ?? readFileSync(join(shippedRules, `${topic}.rules.yaml`), "utf8");
  const exporter =
    "prometheus-node-exporter --collector.disable-defaults --collector.netclass --collector.netdev";
  await Promise.all(
    lab.nodes.map((node) => node.startUnit("node-exporter", [...exporter.split(" "), ...collect])),
  );

  const webhook = {
    url: `${url}/webhooks/alertmanager`,
    http_config: { authorization: { credentials: token } },
  };
  const routing = {
    route: { receiver: "kubemend", group_by: ["alertname"], group_wait: "1s", group_interval: "1s" },
    receivers: [{ name: "kubemend", webhook_configs: [webhook] }],
  };
  const alertmanager = daemon(`${lab.name}-alertmanager`, [
    "prometheus-alertmanager",
    ...flags({
      "config.file": lab.file("alertmanager.yaml", stringify(routing)),
      "storage.path": join(storage, "alertmanager"),
      "web.listen-address": `${lab.address}:9093`,
      "cluster.listen-address": "",
    }),
  ]);

  const scraping = {
    global: { scrape_interval: "2s", evaluation_interval: "2s" },
    rule_files: [
      lab.file("rules.yaml", pendingFor ? rules.replace(/\bfor: \w+/g, `for: ${pendingFor}`) : rules),
    ],
    alerting: { alertmanagers: [{ static_configs: [{ targets: [`${lab.address}:9093`] }] }] },
    scrape_configs: [
      { job_name: "node", static_configs: [{ targets: lab.nodes.map(({ address }) => `${address}:9100`) }] },
      ...jobs,
    ],
  };
  const prometheus = daemon(`${lab.name}-prometheus`, [
    "prometheus",
    ...flags({
      "config.file": lab.file("prometheus.yaml", stringify(scraping)),
      "storage.tsdb.path": join(storage, "prometheus"),
      "web.listen-address": `${lab.address}:9090`,
    }),
  ]);

  async function query(expression: string) {
    const response = await fetch(
      `http://${lab.address}:9090/api/v1/query?query=${encodeURIComponent(expression)}`,
    );
    return (await response.json()).data.result;
  }
  await prometheus.ready(async () => (await query("up == 1")).length >= lab.nodes.length + jobs.length);

  async function stop() {
    await Promise.all([prometheus.stop(), alertmanager.stop()]);
  }
  lab.signal.addEventListener("abort", stop);
  return { query, stop };
}
