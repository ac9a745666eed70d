import { askSegment, findRivals } from "../../shared/clients/commands/arp.ts";
import { connectTo, readJoinAttempt } from "../../shared/clients/commands/guest.ts";
import { sendPing } from "../../shared/clients/commands/ping.ts";
import type { NodeShell } from "../../shared/clients/node-shell.ts";
import { absent } from "../../shared/domain/evidence.ts";
import {
  answeringMacs,
  type GuestAddress,
  guestAt,
  guestWayOut,
  joinAttempt,
  neighbourWayOut,
  rivalMacs,
  type WayOut,
} from "../../shared/domain/facts/guests.ts";
import { type Machine, machines } from "../../shared/domain/facts/machines.ts";
import { nodes } from "../../shared/domain/facts/nodes.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { SECOND } from "../../shared/domain/time.ts";
import { defineProbe, type Probe, type ProbeContext } from "../worker/probe.ts";
import { onNeighbour, type Surroundings, visitGuest } from "./guest-access.ts";
import { among, type MachineWorld, promptly } from "./machine-world.ts";

const NEIGHBOUR_PATIENCE_MS = 6 * SECOND;

async function wayOut(shell: NodeShell, gateway: string | undefined, { endpoint }: Machine): Promise<WayOut> {
  const [echo, endpointAnswers] = await Promise.all([
    gateway ? shell.run(sendPing(gateway)) : undefined,
    endpoint && shell.run(connectTo(endpoint)),
  ]);
  return { gatewayAnswers: echo?.answered ?? false, endpointAnswers };
}

export function guestProbes({ store }: MachineWorld): Probe[] {
  async function surroundings(
    { machine }: GuestAddress,
    { nodes: session, read }: ProbeContext,
  ): Promise<Surroundings> {
    const listNodes = () => read(nodes()).then((listed) => (listed === absent ? [] : listed));
    return { session, records: store.records, ...among(await read(machines()), machine), nodes: listNodes };
  }

  /** Nothing runs in a guest that is not the Machine's own. */
  async function inside(at: GuestAddress, context: ProbeContext) {
    const around = await surroundings(at, context);
    const { guest, shell } = await visitGuest(at, around);
    if (!shell || !guest.nic)
      throw new Failure("refused", guest.stranger ?? "The guest has changed", "Diagnose the Machine again.");
    return { around, shell, nic: guest.nic, gateway: guest.gateway };
  }

  return [
    defineProbe(
      guestAt,
      "node",
      async (at, context) => (await visitGuest(at, await surroundings(at, context))).guest,
    ),

    defineProbe(guestWayOut, "node", async (at, context) => {
      const { shell, gateway, around } = await inside(at, context);
      return wayOut(shell, gateway, around.machine);
    }),

    defineProbe(rivalMacs, "node", async (at, context) => {
      const { shell, nic } = await inside(at, context);
      return shell.run(findRivals(nic.name, at.address, 2));
    }),

    defineProbe(joinAttempt, "node", async (at, context) =>
      (await inside(at, context)).shell.run(readJoinAttempt),
    ),

    defineProbe(neighbourWayOut, "node", async (at, context) => {
      const { gateway, around } = await inside(at, context);
      const control = onNeighbour(at.address, around, async ({ name, place }) => {
        const shell = context.nodes.shell(place);
        const [way, echo] = await Promise.all([
          wayOut(shell, gateway, around.machine),
          shell.run(sendPing(at.address)),
        ]);
        return { ...way, node: name, reachesGuest: echo.answered };
      });
      return (await promptly(NEIGHBOUR_PATIENCE_MS, `a neighbour of ${at.address}`, control)) ?? absent;
    }),

    defineProbe(answeringMacs, "node", async (at, context) => {
      const heard = await onNeighbour(
        at.address,
        await surroundings(at, context),
        async ({ name, place }) => ({
          node: name,
          macs: await context.nodes.shell(place).run(askSegment(at.address)),
        }),
      );
      return heard ?? absent;
    }),
  ];
}
