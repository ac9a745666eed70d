import type { Dice } from "./dice.ts";
import type { Flow, Needs } from "./flow.ts";
import type { Place, World } from "./world.ts";

/** What a trace must say. Where the interface allows two nodes, both are listed. */
export interface Truth {
  nodes: (string | null)[];
  /** Words that `rule` must hold. With none, there is nothing to quote. */
  quotes: string[];
}

export interface Fault {
  mechanism: string;
  needs?: Needs;
  inject(scene: Scene): Truth | Promise<Truth>;
}

/** One case's changes to the world, with the way back. */
export class Scene {
  readonly world: World;
  readonly dice: Dice;
  readonly flow: Flow;
  /** All that was done, for the report of a miss. */
  readonly log: string[] = [];
  /** Words that only decoys have. */
  readonly innocent: string[] = [];
  #waiting: [Place, string][] = [];
  #undo: [Place, string][] = [];
  #afterwards: (() => unknown)[] = [];

  constructor(world: World, dice: Dice, flow: Flow) {
    this.world = world;
    this.dice = dice;
    this.flow = flow;
  }

  /** The script runs at the next `apply`. */
  change(place: Place, script: string, undo = "") {
    this.log.push(`on ${place.name}: ${script}`);
    this.#waiting.push([place, script]);
    this.#undo.unshift([place, undo]);
  }

  afterwards(undo: () => unknown) {
    this.#afterwards.push(undo);
  }

  async addPolicy(policy) {
    this.log.push(`${policy.kind} ${policy.metadata.name}: ${JSON.stringify(policy.spec)}`);
    this.afterwards(() => this.world.policies.clear());
    await this.world.policies.apply(policy);
  }

  async apply() {
    const [failure] = await runByPlace(this.#waiting.splice(0), "-ec");
    if (failure) throw new Error(failure);
  }

  /** Goes on past errors, since a change may have failed half-way. The next case checks that its flow works. */
  async restore() {
    await runByPlace(this.#undo, "-c");
    for (const undo of this.#afterwards) await undo();
  }
}

/** One shell for each place. Gives the errors. */
async function runByPlace(scripts: [Place, string][], flags: string) {
  const errors = [...new Set(scripts.map(([place]) => place))].map(async (place) => {
    const lines = scripts.filter(([other]) => other === place).map(([, script]) => script);
    const { code, stderr } = await place.attempt(["sh", flags, lines.join("\n")]);
    return code === 0 ? [] : `on ${place.name}: ${stderr.trim()}`;
  });
  return (await Promise.all(errors)).flat();
}
