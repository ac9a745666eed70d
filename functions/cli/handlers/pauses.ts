import { messageOf } from "../../../shared/domain/failure.ts";
import type { Incident } from "../../../shared/domain/incident.ts";
import { Overview, Pause } from "../../../shared/domain/overview.ts";
import { pausesOn } from "../../../shared/domain/pause.ts";
import { PositiveDuration } from "../../../shared/domain/time.ts";
import { EXIT, UsageError } from "../../terminal/exit.ts";
import { paint, paragraph, print, printJson } from "../../terminal/output.ts";
import { whilePaused } from "../../views/decisions.ts";
import { pauseNotice, TYPED_LINE } from "../../views/wording.ts";
import { type Client, connect, type ServerOptions } from "./client.ts";

type ResumeOptions = ServerOptions & { cluster?: string; pause?: string; breaker?: boolean };

const howToEnd = ({ id }: Pause) => (id ? ` To end it alone: kubemend resume --pause ${id}` : "");

function printPause(pause: Pause, now: string): void {
  paragraph(paint("yellow", "Paused: "), pauseNotice(pause, Date.parse(now)) + howToEnd(pause), TYPED_LINE);
}

/** Whoever may approve or undo is told of the pauses in its cluster first. The engine obeys them in any case. */
export async function printPausesOn(client: Client, incident: Incident): Promise<void> {
  const effect = whilePaused(incident);
  if (!effect) return;
  const overview = await client.get("/api/v1/status", Overview).catch(messageOf);
  if (typeof overview === "string")
    return paragraph(paint("yellow", "Whether repairs are paused is unknown: "), overview);
  const { now, pauses } = overview;
  const holding = pausesOn(pauses, incident.target.cluster);
  if (holding.length === 0) return;
  print();
  for (const pause of holding) printPause(pause, now);
  print(effect);
}

export function printHolds({ now, pauses, clusters }: Overview): void {
  for (const pause of pauses) printPause(pause, now);
  for (const { name, breaker } of clusters) {
    if (breaker) paragraph(paint("red", `Breaker open in ${name}: `), breaker.reason);
  }
}

export async function pause(options: ServerOptions & { cluster?: string; for?: string; reason?: string }) {
  const { cluster, reason } = options;
  const { error } = PositiveDuration.optional().safeParse(options.for);
  if (error) throw new UsageError(`--for ${error.issues[0]?.message}.`);
  const paused = await connect(options).post("/api/v1/pause", { cluster, reason, for: options.for }, Pause);
  if (options.json) printJson(paused);
  else {
    const notice = pauseNotice(paused, Date.parse(paused.since));
    paragraph("Paused: ", `${notice} Diagnosis goes on.${howToEnd(paused)}`, TYPED_LINE);
  }
  return EXIT.ok;
}

/** Its route, and what to say once it is done. */
function resumption({ cluster, pause, breaker }: ResumeOptions): [string, string] {
  const where = cluster ?? "every cluster";
  if (pause !== undefined) {
    if (!/^\w+$/.test(pause)) throw new UsageError("That is no pause's id. `kubemend status` shows them.");
    return [`/api/v1/pauses/${pause}/end`, "Ended that pause."];
  }
  return breaker
    ? ["/api/v1/breaker/close", `Closed the breaker in ${where}.`]
    : ["/api/v1/resume", `Resumed repairs in ${where}.`];
}

export async function resume(options: ResumeOptions): Promise<number> {
  const [path, done] = resumption(options);
  const overview = await connect(options).post(path, { cluster: options.cluster }, Overview);
  if (options.json) printJson(overview);
  else {
    print(done);
    printHolds(overview);
  }
  return EXIT.ok;
}
