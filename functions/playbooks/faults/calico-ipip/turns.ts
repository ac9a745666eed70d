import { pickNodes } from "../../../../shared/domain/pick-nodes.ts";
import type { Context } from "../../../../shared/domain/playbook.ts";
import type { Settings } from "./detail.ts";
import type { Mesh, Peer } from "./tunnels.ts";

/** Beyond the senders. Such a node costs one ping, and needs no probe pod unless that fails. */
const MOST_EXTRA_RECEIVERS = 12;

// Two nodes make one pair, so only one of them can receive first. They take turns by the clock, which needs no
// memory: a turn lasts two quiet periods, so a look in the next turn can always follow a whole quiet period.
const turnOf = ({ now, settings }: Context<Settings>) => Math.floor(now / (2 * settings.idle));

/** A person who names a node means that one. */
function chosenNode({ targets, signals }: Context<Settings>): string | undefined {
  return signals.length > 0 ? undefined : targets.find(({ kind }) => kind === "node")?.name;
}

/** The senders first, then other nodes, which change from one diagnosis to the next. */
export function receiversFor(senders: Peer[], { peers }: Mesh, context: Context<Settings>): Peer[] {
  const ring = senders.toSorted((a, b) => a.node.localeCompare(b.node));
  const chosen = ring.findIndex(({ node }) => node === chosenNode(context));
  const swapped = ring.length === 2 && (chosen < 0 ? turnOf(context) % 2 : chosen) === 1;
  const others = [...peers.keys()].filter((name) => !senders.some(({ node }) => node === name));
  const extra = pickNodes(others, {
    most: MOST_EXTRA_RECEIVERS,
    rank: (name) => (context.suspects?.includes(name) ? 0 : 1),
    seed: context.now,
  });
  return [...(swapped ? ring.toReversed() : ring), ...extra.flatMap((name) => peers.get(name) ?? [])];
}

/** After a signal, asks for the look in which the other of two nodes receives first. That look has no signal. */
export function secondTurn(context: Context<Settings>): { lookAgainInMs: number } | undefined {
  const { now, settings, signals, requested } = context;
  if ((signals.length === 0 && requested.length === 0) || chosenNode(context)) return undefined;
  const nextTurnAt = (turnOf(context) + 1) * 2 * settings.idle;
  return { lookAgainInMs: Math.max(settings.idle, nextTurnAt - now) };
}
