import { Command, InvalidArgumentError, Option } from "commander";
import { dice } from "../drops/dice.ts";
import { kubemend } from "../harness/kubemend.ts";
import { startRack } from "./rack.ts";

const TWO_PERCENT = "numgen random mod 100 < 2 drop";

/** Each rule is a hook and its text. A loss strikes one direction, so that 2% of round trips are lost. */
const KINDS = {
  outage: {
    least: 1,
    rules: [
      ["input", "udp dport 4789 drop"],
      ["output", "udp dport 4789 drop"],
      ["forward", "drop"],
    ],
  },
  loss: {
    least: 0.95,
    rules: [
      ["input", `udp dport 4789 ${TWO_PERCENT}`],
      ["output", `udp dport 4789 ${TWO_PERCENT}`],
      ["forward", `iifname vxlan.calico ${TWO_PERCENT}`],
    ],
  },
  healthy: { least: 1, rules: [] },
};

const between = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It needs a whole number from ${least} to ${most}.`);
};

const options = new Command("npm run sweep --")
  .requiredOption("--seed <text>", "the same seed breaks the same nodes")
  .option("--nodes <count>", "the size of the cluster", between(3, 190), 100)
  .option("--runs <count>", "diagnoses of each kind", between(1, 1000), 20)
  .addOption(new Option("--only <kinds...>", "by default all").choices(Object.keys(KINDS)))
  .parse()
  .opts();

const rack = await startRack(options.nodes);

async function trial(kind: string, run: number) {
  const { pick } = dice(`${options.seed} ${kind} ${run}`);
  const [node, rule] = [pick(rack.names), pick(KINDS[kind].rules)];
  const heal = rule && (await rack.filter(node, ...rule));
  const [podsBefore, start] = [rack.probePods.length, performance.now()];
  const { code, json } = await kubemend(rack, ["diagnose", "--json"]);
  const seconds = (performance.now() - start) / 1000;
  await heal?.();

  const { findings, coverage } = json();
  const raised = findings.filter((one) => ["fault", "unsure"].includes(one.verdict) && !one.explainedBy);
  const isRight = ({ subject, cause }) =>
    subject?.kind === "Node" && subject.name === node && (cause === "packet-loss") === (kind === "loss");
  const right =
    coverage.tested === options.nodes && (rule ? code === 1 && raised.every(isRight) : code === 0);
  const made = rule ? `${node} ${rule.join(": ")}` : "nothing";
  const cost = `${coverage.tested} tested, ${rack.probePods.length - podsBefore} probe pods, ${seconds.toFixed(1)} s`;
  console.log(`${right ? "right" : "MISS "} ${kind} ${run} (${made}; ${cost})`);
  for (const { playbook, verdict, summary } of raised)
    console.log(`      ${playbook} ${verdict}: ${summary}`);
  return right;
}

const kinds = options.only ?? Object.keys(KINDS);
const right = Object.fromEntries(kinds.map((kind) => [kind, 0]));
// In turn, so that a run that is cut short has some of each.
for (let run = 1; run <= options.runs; run++)
  for (const kind of kinds) right[kind] += Number(await trial(kind, run));
await rack.stop();
const scores = kinds.map((kind) => `${kind} ${right[kind]} of ${options.runs}`);
const passed = kinds.every((kind) => right[kind] >= KINDS[kind].least * options.runs);
console.log(`\nSeed ${options.seed}, ${options.nodes} nodes, right answers: ${scores.join(", ")}.`);
process.exit(passed ? 0 : 1);
