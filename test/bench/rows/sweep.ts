import { kubemend } from "../../lab/harness/kubemend.ts";
import { startRack } from "../../lab/sweep/rack.ts";
import { compare, quick, timed } from "../measure.ts";

const NODES = quick ? 10 : 100;
const REPORT_MEMORY = "process.on('exit',()=>console.error('KiB',process.resourceUsage().maxRSS))";
const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(REPORT_MEMORY)}` };

export async function measure(using) {
  const [large, small] = [await using(startRack(NODES)), await using(startRack(3))];
  for (const rack of [large, small]) await rack.filter("n2", "input", "udp dport 4789 drop");

  let megabytes = 0;
  async function diagnose(rack) {
    const { json, stderr } = await kubemend(rack, ["diagnose", "--json"], { env });
    const { findings, coverage } = json();
    if (findings[0].subject?.name !== "n2" || coverage.tested !== rack.names.length)
      throw new Error(`The diagnosis tested ${coverage.tested} nodes, and said: ${findings[0].summary}`);
    if (rack === large) megabytes = Math.max(megabytes, (Number(/KiB (\d+)/.exec(stderr)[1]) * 1024) / 1e6);
  }
  const seconds = (rack) => async () => (await timed(() => diagnose(rack))) / 1000;
  const figures = await compare(seconds(large), seconds(small));
  const work = `A whole diagnosis of ${NODES} nodes, of which one is cut off`;
  return [
    { work, against: "The same with 3 nodes", unit: "s", atMost: 2, ...figures },
    {
      work: "Peak resident memory of that diagnosis",
      unit: "MB",
      ours: megabytes,
      figure: megabytes,
      atMost: 200,
    },
  ];
}
