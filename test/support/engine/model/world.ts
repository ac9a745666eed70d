// The model's cluster. It keeps its own record of every write, and judges each as it arrives.
import assert from "node:assert/strict";
import { Failure } from "../../../../shared/domain/failure.ts";
import { MINUTE, SECOND } from "../../../../shared/domain/time.ts";

/** How long a Node still shows as Ready after it has gone down. */
const STATUS_LAG_MS = 50 * SECOND;
/** How long a call takes while something else happens. */
const SLOW_CALL_MS = 2 * MINUTE;

/** The times that docs/safety.md states, with a shorter `planTimeout`. */
export const STATED = {
  readingAge: 30 * SECOND,
  freshDiagnosis: 30 * SECOND,
  stalled: 10 * MINUTE,
  approvalExpiry: 15 * MINUTE,
  planTimeout: 20 * MINUTE,
  jobTimeout: 5 * MINUTE,
  proof: 3 * MINUTE,
  undoTimeout: 15 * MINUTE,
};

export class World {
  now = Date.UTC(2026, 0, 1);
  paused = false;
  window = false;
  budgetBlocks = false;
  mode = "auto";
  /** The worker has died, and whatever it still tries fails. */
  crashed = false;
  /** By name: `{ value, version, by, at }`. */
  switches = new Map();
  /** By step: `{ by, endsAt }`. */
  jobs = new Map();
  /** By incident id, what the world has seen of it. */
  histories = new Map();
  writes = [];
  violations = [];
  /** Events that wait for a kind of call, and the failure that waits for a write. */
  armed = new Map();
  fault;
  /** A write has failed or someone has edited a switch, either of which is a reason to undo a plan. */
  disturbed = false;
  /** When the engine's present stage began. */
  stageAt = 0;

  constructor({ controlPlane, budget, restartMs, plans }) {
    Object.assign(this, { budget, restartMs });
    this.plans = plans.map((plan, index) => {
      const at = plan.steps.findIndex(([kind]) => ["flip", "hardFlip", "powerOn"].includes(kind));
      const cure = plan.curesEarly && plan.works && at >= 0 ? `p${index}s${at}` : undefined;
      return { ...plan, cure, broken: true, confirmedAt: -Infinity };
    });
    this.nodes = ["n1", "n2", "n3", "n4"].map((name, index) => ({
      name,
      controlPlane: index < controlPlane,
      downSince: 0,
      downUntil: 0,
    }));
  }

  node = (name) => this.nodes.find((node) => node.name === name);
  isDown = (node) => this.now < node.downUntil;
  showsDown = (node) => this.isDown(node) && this.now - node.downSince >= STATUS_LAG_MS;
  switch = (name) => this.switches.get(name) ?? { value: "off", version: 0 };
  set = (name, value, by) =>
    this.switches.set(name, { value, by, at: this.now, version: this.switch(name).version + 1 });
  history = (id) => this.histories.get(id) ?? this.histories.set(id, { lasting: [], wrote: false }).get(id);

  takeDown(node, forMs, byEngine) {
    if (!this.isDown(node)) Object.assign(node, { downSince: this.now, byEngine });
    node.downUntil = Math.max(node.downUntil, this.now + forMs);
  }

  /** The incident's writes that are in place and could be taken back, by the words that name them. */
  remaining(id) {
    return [
      ...[...this.switches].filter(([, { by }]) => by === id).map(([name]) => name.replace(/[ab]$/, "")),
      ...this.nodes.filter(({ cordonedFor }) => cordonedFor === id).map(({ name }) => `cordon on ${name}`),
    ];
  }

  runningJobs = (id) =>
    [...this.jobs].filter(([, { by, endsAt }]) => by === id && endsAt > this.now).map(([name]) => name);

  /** The engine would take a thrown error for a failed call, so a violation is kept until the stage is over. */
  require(holds, message) {
    if (!holds) this.violations.push(message());
  }

  async slowly(call) {
    assert(!this.crashed);
    const happen = this.armed.get(call);
    if (!happen) return;
    this.armed.delete(call);
    await happen();
    if (call !== "write") this.now += SLOW_CALL_MS;
  }

  /** Runs `effect` as one request, which may meet the failure that is waiting. */
  async request(write, effect) {
    assert(!this.crashed);
    const how = this.fault && this.fault.skip-- === 0 ? this.fault.how : undefined;
    if (how) Object.assign(this, { fault: undefined, disturbed: true });
    if (!write.again) this.#judge(write);
    await this.slowly("write");

    const arrives = !how || how === "unanswered" || how === "crashAfter";
    if (arrives) {
      effect();
      this.writes.push(`${write.undo ? "undo " : ""}${write.kind} ${write.name}`);
      this.history(write.id).wrote = true;
      if (!write.undo) this.history(write.id).progressAt = this.now;
    }
    if (!write.undo) this.history(write.id).activeAt = this.now;
    this.crashed = how === "crashBefore" || how === "crashAfter";
    if (how === "refused" || (how === "conflict" && write.again))
      throw new Failure("refused", "It is refused", "Ask why.");
    if (how)
      throw new Failure(
        how === "conflict" ? "conflict" : "unavailable",
        "It did not go through",
        "Try again.",
      );
  }

  #judge(write) {
    const { id, kind, name, undo, takesOut, retires } = write;
    const history = this.history(id);
    const plan = this.plans[write.plan];
    const node = this.node(write.node);
    const require = (holds, what) =>
      this.require(holds, () => `${undo ? "The undo of " : ""}${kind} ${name}: ${what}`);
    if (!undo) history.since ??= this.now;

    require(!undo || name !== plan.cure || history.undoRequested || this.disturbed, "it had cured the fault");

    // 1. No write breaks a limit.
    if (kind === "uncordon" || (undo && !takesOut && (kind === "cordon" || kind === "job" || retires)))
      return;
    require(!node.handsOff, "the node is marked hands-off");
    if (undo && !takesOut && history.undoRequested) return;
    require(!this.paused, "repairs are paused");
    const harmless = plan.risk === "harmless" && plan.steps.every(([one]) => one === "announce");
    require(!this.window || harmless, "a window is open");
    if (takesOut) this.#judgeLimits(node, require);
    if (undo) return;
    require(!history.undoRequested, "a person has stopped the plan");
    const risky = plan.risk === "approve" || (!retires && plan.steps.some(([one]) => one === "powerOn"));
    const approved = this.stageAt - history.approvedAt <= STATED.approvalExpiry + SECOND;
    // A change of mode takes effect at the next step.
    const mode = this.modeAtStage;
    require(mode !== "observe" &&
      (approved || (mode === "auto" && !risky)), `it is not approved, in ${mode} mode`);

    // 2. Every write has a recent reason.
    if (retires) return;
    const allowedMs = history.activeAt === undefined ? STATED.freshDiagnosis : STATED.stalled;
    // The engine asks at the start of a stage, and the age of its reading bounds the rest.
    const ageMs = this.stageAt - Math.max(plan.confirmedAt, history.activeAt ?? -Infinity);
    require(ageMs <= allowedMs + SECOND, `its fault was last seen ${ageMs / MINUTE} minutes ago`);
  }

  #judgeLimits(node, require) {
    if (this.isDown(node)) return;
    // A failure from elsewhere may go unseen until the Node shows it, and for the age of a reading.
    const known = (one) =>
      this.isDown(one) && (one.byEngine || this.now - one.downSince > STATUS_LAG_MS + STATED.readingAge);
    const others = this.nodes.filter((one) => one !== node);
    const out = others.filter((one) => known(one) || one.cordonedFor);
    require(node.cordonedFor ||
      out.length < this.budget, `${out.length} nodes are out, and the budget is ${this.budget}`);
    if (!node.controlPlane) return;
    const peers = others.filter(({ controlPlane }) => controlPlane);
    require(peers.filter((one) => !known(one)).length > (peers.length + 1) / 2, "it costs the quorum");
    require(!peers.some(
      (one) => one.cordonedFor || (this.isDown(one) && one.byEngine),
    ), "another control-plane node is taken");
  }
}
