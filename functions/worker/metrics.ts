import { Counter, Histogram, type Registry } from "prom-client";

export function createMetrics(registry: Registry) {
  const registers = [registry];
  const counter = <L extends string>(name: string, help: string, labelNames: L[]) =>
    new Counter({ name: `kubemend_${name}_total`, help, labelNames, registers });
  const histogram = <L extends string>(name: string, help: string, labelNames: L[], buckets: number[]) =>
    new Histogram({ name: `kubemend_${name}_seconds`, help, labelNames, buckets, registers });

  return {
    signals: counter("signals", "Signals accepted, new or repeated", ["source", "result"]),
    closed: counter("incidents_closed", "Incidents closed", ["cluster", "playbook", "status"]),
    steps: counter("steps", "Repair steps run", ["action", "result"]),
    probes: counter("probes", "Facts gathered", ["fact", "state"]),
    jobs: counter("jobs", "Jobs run", ["kind", "result"]),
    diagnosis: histogram(
      "diagnosis_duration",
      "Time for one diagnosis",
      ["cluster"],
      [0.1, 0.5, 2, 5, 15, 60, 180],
    ),
    repair: histogram(
      "time_to_repair",
      "Time from an incident's opening to its proof",
      ["playbook"],
      [5, 15, 60, 300, 900, 3600, 14400],
    ),
  };
}

export type Metrics = ReturnType<typeof createMetrics>;
