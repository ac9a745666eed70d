// What fast-check generates: a cluster, up to three plans, and what happens to them.
import fc from "fast-check";
import { DAY, MINUTE, SECOND } from "../../../../shared/domain/time.ts";

const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const sometimes = (one, other) => fc.constantFrom(one, one, one, other);
const node = fc.constantFrom("n1", "n2", "n3", "n4");

const kind = fc.constantFrom(
  "flip",
  "flip",
  "pair",
  "oneWay",
  "announce",
  "job",
  "restart",
  "restart",
  "hardFlip",
  "powerOn",
);
const single = fc.tuple(kind, node).map((step) => [step]);
const maintenance = (lifted) =>
  fc
    .tuple(node, fc.subarray(["drain", "flip", "job", "restart"], { maxLength: 3 }), lifted)
    .map(([name, work, lifts]) =>
      ["cordon", ...work, ...(lifts ? ["uncordon"] : [])].map((one) => [one, name]),
    );

/** One to five steps. A stretch of maintenance is never cut in two. */
const steps = (lifted) =>
  fc
    .array(weighted([2, single], [1, maintenance(lifted)]), { minLength: 1, maxLength: 5 })
    .map((stretches) =>
      stretches.reduce((all, next) => (all.length + next.length > 5 ? all : all.concat(next))),
    );

const claims = { risk: fc.constantFrom("harmless", "safe", "safe", "approve"), understates: fc.boolean() };
/** With `curesEarly`, the fault stops showing as soon as the plan's first switch is on. */
const repair = fc.record({
  ...claims,
  steps: steps(sometimes(true, false)),
  works: sometimes(true, false),
  curesEarly: fc.boolean(),
});
const workaround = fc.record({
  ...claims,
  steps: fc.tuple(node, node).map((names) => names.map((name) => ["flip", name])),
  works: fc.constant(true),
  stillNeeded: fc.boolean(),
});

const event = (type, more = {}) => fc.record({ type: fc.constant(type), ...more }, { noNullPrototype: true });
const which = fc.nat(5);
const outside = weighted(
  [3, event("pause")],
  [2, event("window")],
  [2, event("handsOff", { node })],
  [2, event("budgetBlocks")],
  [3, event("nodeFails", { node, forMs: fc.constantFrom(5 * MINUTE, DAY) })],
  [2, event("edit", { which })],
  [2, event("mend", { which })],
  [2, event("mode", { mode: fc.constantFrom("auto", "auto", "approve", "observe") })],
  [4, event("approve")],
  [5, event("decide", { verb: fc.constantFrom("reject", "cancel", "undo"), which })],
);
const move = weighted(
  [12, event("work", { stages: fc.integer({ min: 1, max: 6 }) })],
  [6, event("wait", { ms: fc.constantFrom(10 * SECOND, 10 * SECOND, 3 * MINUTE, 12 * MINUTE, 35 * MINUTE) })],
  [2, event("outage", { ms: fc.constantFrom(45 * SECOND, 12 * MINUTE, 3 * DAY) })],
  [10, outside],
  [1, event("diagnose", { which })],
  [3, event("during", { call: fc.constantFrom("diagnosis", "reading", "write"), event: outside })],
  [
    4,
    event("fault", {
      skip: fc.nat(3),
      how: fc.constantFrom("refused", "conflict", "lost", "unanswered", "crashBefore", "crashAfter"),
    }),
  ],
);

export const hostileSchedule = fc.record({
  controlPlane: fc.constantFrom(0, 1, 3, 3),
  budget: fc.constantFrom(1, 2, 2, 3),
  restartMs: fc.constantFrom(20 * SECOND, 100 * SECOND, 8 * MINUTE),
  plans: fc.array(weighted([4, repair], [1, workaround]), { minLength: 1, maxLength: 3 }),
  moves: fc.array(move, { minLength: 4, maxLength: 24, size: "max" }),
});

/** Nothing holds this plan back but the limits that it reaches by itself, so it has to finish. */
export const calmSchedule = fc.record({
  calm: fc.constant(true),
  controlPlane: fc.constantFrom(0, 3),
  budget: fc.constantFrom(1, 2),
  restartMs: fc.constantFrom(20 * SECOND, 100 * SECOND),
  plans: fc.tuple(fc.record({ ...claims, steps: steps(fc.constant(true)), works: fc.constant(true) })),
  moves: fc.constant([]),
});

export const schedule = weighted([9, hostileSchedule], [1, calmSchedule]);
