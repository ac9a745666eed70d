import { clusterFaults } from "./cluster-faults.ts";
import { addDecoys } from "./decoys.ts";
import { dice } from "./dice.ts";
import { argumentsFor, drawFlow, type Needs, passes, requestFor } from "./flow.ts";
import { kernelFaults } from "./kernel-faults.ts";
import { netfilterFaults } from "./netfilter-faults.ts";
import { type Fault, Scene } from "./scene.ts";
import { mistakesIn } from "./score.ts";
import { addService } from "./service.ts";
import type { Tracer } from "./tracer.ts";
import type { World } from "./world.ts";

export interface Result {
  /** `d7` is the seventh drop, and `w7` the seventh working flow. */
  id: string;
  mechanism: string;
  /** A case is `void` if the generator's own traffic did not do what it should. It says nothing of the tracer. */
  outcome: "right" | "miss" | "void";
  mistakes: string[];
  command: string;
  decoys: string[];
  injected: string[];
  said?: unknown;
}

const FAULTS = [...netfilterFaults, ...kernelFaults, ...clusterFaults];

/** Dealt from shuffled decks, so that even a short run has most kinds. */
function faultOf(seed: string, number: number): Fault {
  const deck = dice(`${seed} deck ${Math.floor((number - 1) / FAULTS.length)}`).shuffle(FAULTS);
  return deck[(number - 1) % FAULTS.length];
}

// A busy machine may be slow to answer. So a miss is checked again, with the longer wait.
const [BRIEFLY, PATIENTLY] = [0.15, 8];

/** Without a tracer, it only checks that the case is what it claims to be. */
export async function runCase(world: World, seed: string, id: string, trace?: Tracer): Promise<Result> {
  const own = dice(`${seed} ${id}`);
  const fault = id.startsWith("d") ? faultOf(seed, Number(id.slice(1))) : undefined;
  const anyFlow: Needs = own.pick([
    {},
    {},
    {},
    {},
    { by: ["name"] },
    { protocols: ["udp", "icmp"], size: 1350 },
  ]);
  const flow = drawFlow(world, own, fault ? (fault.needs ?? {}) : anyFlow);
  const scene = new Scene(world, own, flow);
  const result: Result = {
    id,
    mechanism: fault?.mechanism ?? "working",
    outcome: "right",
    mistakes: [],
    command: "",
    decoys: [],
    injected: scene.log,
  };
  async function check(seconds: number, works: boolean, when: string) {
    if ((await passes(world, flow, seconds)) !== works)
      throw new Error(`the flow ${works ? "fails" : "passes"} ${when}`);
  }

  try {
    if (flow.by === "service") await addService(scene);
    await addDecoys(scene, fault?.mechanism);
    await scene.apply();
    result.decoys = scene.log.splice(0);
    await check(PATIENTLY, true, "before any fault");

    const truth = fault && { ...(await fault.inject(scene)), mechanism: fault.mechanism };
    await scene.apply();
    const { client, server } = flow;
    const request = requestFor(flow);
    result.command = `${argumentsFor(request).join(" ")}  # ${client.node} to ${server.name} on ${server.node}`;
    if (fault) await check(BRIEFLY, false, "in spite of the fault");
    if (!trace) return result;

    const said = await trace(request);
    const mistakes = mistakesIn(said, truth, scene.innocent);
    if (mistakes.length > 0 && said.result !== (fault ? "dropped" : "delivered")) {
      await check(fault ? PATIENTLY / 2 : PATIENTLY, !fault, "after the trace");
    }
    return { ...result, said, mistakes, outcome: mistakes.length > 0 ? "miss" : "right" };
  } catch (error) {
    return { ...result, outcome: "void", mistakes: [error.message] };
  } finally {
    await scene.restore();
  }
}
