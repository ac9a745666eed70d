import { Failure, messageOf, Refusal } from "../../shared/domain/failure.ts";
import { type Incident, isOpen, OPEN_STATUSES, Status } from "../../shared/domain/incident.ts";
import type { Actor } from "../../shared/domain/journal.ts";
import { pausesOn } from "../../shared/domain/pause.ts";
import { secretsIn } from "../../shared/domain/redact.ts";
import { describeTarget } from "../../shared/domain/target.ts";
import { MAX_PAGE } from "../api/contract.ts";
import { findTrace, listTraces } from "../api/trace-queries.ts";
import { describeRequest } from "../views/trace.ts";
import { describeProgress, meansPlan, pauseNotice, shortHash, TYPED_LINE } from "../views/wording.ts";
import type { TraceOrder } from "../worker/engine-api.ts";
import { listPauses } from "../worker/pauses.ts";
import type { Runtime } from "../worker/runtime.ts";
import { findIncident, type Scoped, within } from "../worker/scope.ts";
import { type Command, HELP, parseCommand } from "./command.ts";
import { scrubber, summarize } from "./incident-summary.ts";
import { incidentsMessage, MOST_LINES, statusMessage } from "./listings.ts";
import { type Decision, incidentMessage, type Message, say, shortId } from "./message.ts";
import { traceMessage, tracesMessage } from "./trace-messages.ts";

/** Someone in a chat, as its adapter knows them. A right that they lack is undefined. */
export interface ChatUser {
  name: string;
  reader: Actor | undefined;
  operator: Actor | undefined;
  /** How a trace's result reaches them later. */
  replyTo?: TraceOrder["replyTo"];
}

/** Answers with what to tell that user alone. It never throws: a refusal is an answer too. */
export interface ChatHandler {
  command(line: string, user: ChatUser): Promise<Message>;
  press(decision: Decision, user: ChatUser): Promise<Message>;
}

const CLOSED_STATUSES = Status.options.filter((status) => !isOpen({ status }));

function asReader({ name, reader }: ChatUser): Actor {
  if (reader) return reader;
  throw new Refusal(
    "forbidden",
    `You (${name}) are not among the viewers or operators in kubemend's config.`,
  );
}

function asOperator({ name, operator }: ChatUser): Actor {
  if (operator) return operator;
  throw new Refusal(
    "forbidden",
    `You (${name}) are not an operator in kubemend's config, so nothing was done.`,
  );
}

export function chatHandler(runtime: Runtime): ChatHandler {
  const { engineApi, config, log } = runtime;
  const secrets = secretsIn(config);
  const scrub = scrubber(secrets);

  async function show({ store }: Scoped, incident: Incident): Promise<Message> {
    return incidentMessage(
      summarize(incident, secrets, { pauses: await listPauses(store) }),
      config.publicUrl,
    );
  }

  async function reading(user: ChatUser, cluster: string | undefined): Promise<Scoped> {
    const scope = within(runtime, asReader(user));
    if (cluster === undefined || (await scope.fleet.get(cluster))) return within(scope, scope.actor, cluster);
    throw new Refusal("not-found", `You have no cluster named "${cluster}".`);
  }

  async function list({ store }: Scoped): Promise<Message> {
    const page = { limit: MOST_LINES };
    const waiting = await store.listIncidents({ waiting: true }, page);
    const statuses = OPEN_STATUSES.filter((status) => status !== "awaiting-approval");
    const open = await store.listIncidents({ statuses }, page);
    const closed = await store.findIncidents({ statuses: CLOSED_STATUSES, merged: false }, 8);
    return incidentsMessage({ waiting, open, closed }, await store.now(), scrub);
  }

  async function pauseLines({ store }: Scoped, { target }: Incident): Promise<string[]> {
    const [pauses, now] = [await listPauses(store), await store.now()];
    return pausesOn(pauses, target.cluster).map((pause) => scrub(pauseNotice(pause, now), TYPED_LINE));
  }

  async function decide(decision: Decision, actor: Actor, reason?: string): Promise<Message> {
    const { incidentId } = decision;
    if (!("planHash" in decision)) {
      const after = await (decision.verb === "take"
        ? engineApi.take(incidentId, actor)
        : engineApi.close(incidentId, reason, actor));
      return say(scrub(`Incident ${shortId(incidentId)}: ${describeProgress(after)}`, TYPED_LINE));
    }
    const { verb, planHash } = decision;
    const plan = `plan ${shortHash(planHash)} of incident ${shortId(incidentId)}`;
    if (verb === "approve") {
      const after = await engineApi.approve(incidentId, planHash, actor);
      const paused = isOpen(after) ? await pauseLines(within(runtime, actor), after) : [];
      const waits = paused.length > 0 ? ", and waits until every pause has ended" : "";
      return say(scrub(`The ${plan} is approved by ${after.approval?.by ?? actor.name}${waits}.`), ...paused);
    }
    const after = await engineApi[verb](incidentId, { planHash, reason }, actor);
    if (verb === "undo")
      return say(`The ${plan} is being undone.`, ...(await pauseLines(within(runtime, actor), after)));
    const undoing = isOpen(after) ? ", and what it has done is being undone" : "";
    return say(`The ${plan} is ${verb === "reject" ? "rejected" : "cancelled"}${undoing}.`);
  }

  async function resume({ cluster, pause, breaker }: Extract<Command, { verb: "resume" }>, actor: Actor) {
    const where = cluster ?? actor.clusters?.join(", ") ?? "every cluster";
    if (pause !== undefined) return engineApi.endPause(pause, actor).then(() => "That pause has ended.");
    if (breaker)
      return engineApi.closeBreaker({ cluster }, actor).then(() => `The breaker in ${where} is closed.`);
    return engineApi.resume({ cluster }, actor).then(() => `Repairs in ${where} are resumed.`);
  }

  async function decideTyped(command: Extract<Command, { id: string }>, actor: Actor): Promise<Message> {
    const { verb, plan: typed, reason } = command;
    const scope = within(runtime, actor);
    const incident = await findIncident(scope, command.id);
    const current = incident.plan?.hash;
    if (!current) throw new Refusal("conflict", `Incident ${shortId(incident.id)} has no plan to ${verb}.`);
    if (typed === undefined && verb === "approve" && (await wasReplanned(scope, incident.id))) {
      const shown = await show(scope, incident);
      const warning =
        "Nothing is approved yet: this incident has had more than one plan. This is the current one.";
      return { ...shown, preview: warning, parts: [{ lines: [warning] }, ...shown.parts] };
    }
    const meansCurrent = !typed || meansPlan(typed, current);
    return decide({ verb, incidentId: incident.id, planHash: meansCurrent ? current : typed }, actor, reason);
  }

  /** With only one plan ever, an approval that names none can mean no other. */
  async function wasReplanned({ store }: Scoped, id: string): Promise<boolean> {
    return (await store.journal(id)).filter(({ type }) => type === "planned").length > 1;
  }

  async function showTraces(scope: Scoped, id: string | undefined): Promise<Message> {
    if (id !== undefined) return traceMessage(await findTrace(scope, id), config.publicUrl, scrub);
    const { items } = await listTraces(scope, { limit: MAX_PAGE });
    return tracesMessage(items, await scope.store.now(), scrub);
  }

  async function perform(command: Command, user: ChatUser): Promise<Message> {
    switch (command.verb) {
      case "help":
        return { preview: "kubemend's commands", parts: [{ heading: "Commands", lines: HELP, code: true }] };
      case "status":
        return statusMessage(await engineApi.overview((await reading(user, command.cluster)).actor), scrub);
      case "incidents": {
        const scope = await reading(user, command.cluster);
        if (command.id === undefined) return list(scope);
        const incident = await findIncident(scope, command.id);
        return show(scope, incident.mergedInto ? await findIncident(scope, incident.mergedInto) : incident);
      }
      case "diagnose":
      case "run": {
        const { verb, target, playbook } = command;
        const incident = await engineApi.request(
          { target, playbook, hold: verb === "diagnose" },
          asOperator(user),
        );
        return say(
          scrub(`Looking at ${describeTarget(incident.target)}, as incident ${incident.id}.`),
          `The result goes to the channel, unless its cause is there already. "incidents ${shortId(incident.id)}" shows it too.`,
        );
      }
      case "trace": {
        const { cluster, request } = command;
        const run = await engineApi.trace({ cluster, request, replyTo: user.replyTo }, asOperator(user));
        return say(
          scrub(`Tracing ${describeRequest(request)} in ${run.cluster}.`),
          `${user.replyTo ? "The result follows here, and " : ""}"traces ${shortId(run.id)}" shows it.`,
        );
      }
      case "traces":
        return showTraces(await reading(user, command.cluster), command.id);
      case "pause": {
        const { cluster, forMs, reason } = command;
        const pause = await engineApi.pause({ cluster, forMs, reason }, asOperator(user));
        return say(scrub(pauseNotice(pause, Date.parse(pause.since)), TYPED_LINE));
      }
      case "resume":
        return say(scrub(await resume(command, asOperator(user))));
      case "take":
      case "close":
      case "note": {
        const actor = asOperator(user);
        const { id } = await findIncident(within(runtime, actor), command.incident);
        if (command.verb !== "note")
          return decide({ verb: command.verb, incidentId: id }, actor, command.reason);
        await engineApi.note(id, command.text, actor);
        return say(`The note is added to incident ${shortId(id)}.`);
      }
      default:
        return decideTyped(command, asOperator(user));
    }
  }

  async function answer(user: ChatUser, work: () => Promise<Message>): Promise<Message> {
    try {
      return await work();
    } catch (error) {
      const reason = scrub(messageOf(error), 500);
      if (error instanceof Refusal) {
        log.info({ user: user.name, reason }, "Refused a chat request");
        return say(reason);
      }
      log.error({ user: user.name, reason }, "A chat request failed");
      if (error instanceof Failure) return say(reason, scrub(error.remedy));
      return say(
        "kubemend could not finish that, and its log says why. Check the incident before you try again.",
      );
    }
  }

  return {
    command: (line, user) => answer(user, () => perform(parseCommand(line), user)),
    press: (decision, user) => answer(user, () => decide(decision, asOperator(user))),
  };
}
