import type { Case } from "../matrix/case.ts";

/** A fault as the matrix takes it, less its name. */
export type Fault = Omit<Case<unknown>, "name">;

/** One that breaks traffic between pods, unless it says what else it breaks. */
export const fault = (cause: string, parts: Partial<Fault>): Fault => ({
  causes: [cause],
  works: (world) => world.flows(),
  ...parts,
});

/** Two at once. Either may come first, and neither is repaired: one repair would not bring the traffic back. */
export const both = (first: Fault, second: Fault): Fault => ({
  causes: [...first.causes, ...second.causes],
  async inject(world) {
    await first.inject(world);
    await second.inject(world);
  },
  async heal(world) {
    await second.heal(world);
    await first.heal(world);
  },
  works: async (world) => (await Promise.all([first.works(world), second.works(world)])).every(Boolean),
});

/** A risky setting that breaks nothing, so the cluster is healthy. */
export const harmless = ({ inject, heal }: Partial<Fault>): Fault => ({ causes: [], inject, heal });

export const named = (faults: Record<string, Fault>) =>
  Object.entries(faults).map(([name, parts]) => ({ name, ...parts }));
