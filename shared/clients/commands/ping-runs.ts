import { PINGS_IN_A_RUN, type Tally } from "../../domain/facts/sweep.ts";
import { Failure } from "../../domain/failure.ts";
import { plainLine } from "../../domain/text.ts";
import type { NodeCommand } from "../node-shell.ts";
import { NETWORK_ERROR } from "./ping.ts";
import { script } from "./script.ts";

// The first ping resolves the neighbours, so that the run loses nothing to that.
// At an interval of 10 ms or less, iputils spins on the processor.
const RUNS = `
run() {
  said=$(ping -n -q -c 1 -i 0.2 -w 1 "$2" 2>&1) && said=$(ping -n -q -c ${PINGS_IN_A_RUN} -i 0.012 -W 1 "$2" 2>&1)
  echo "$1" $said
}
set -f
index=0
for address; do run $index "$address" & index=$((index + 1)); done
wait`;

function tallyOf(said: string): Tally {
  const [, sent, answered] = /(\d+) packets transmitted, (\d+)/.exec(said) ?? [];
  if (sent) return { sent: Number(sent), answered: Number(answered) };
  if (NETWORK_ERROR.test(said)) return { sent: 1, answered: 0 };
  throw new Failure(
    "refused",
    `The probe pod cannot send a run of pings: ${plainLine(said, 200)}`,
    "Use a probe image with iputils' ping of 2021 or later (nodeAccess.image, or --image).",
  );
}

export function sendPingRuns(addresses: readonly string[]): NodeCommand<Tally[]> {
  return script({
    name: "ping-runs",
    access: "pod-network",
    needs: ["ping"],
    text: RUNS,
    args: addresses,
    timeoutMs: 45_000,
    parse(lines) {
      const said = new Map(lines.map((line) => [Number.parseInt(line, 10), line.replace(/^\d+ /, "")]));
      return addresses.map((_, index) => tallyOf(said.get(index) ?? "it printed nothing"));
    },
  });
}
