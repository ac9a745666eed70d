import { posix } from "node:path";
import { listProcesses, readPodLogs, request } from "../../shared/clients/commands/control-plane.ts";
import {
  callEtcd,
  type EtcdClient,
  EtcdRefusal,
  hexId,
  MemberList,
  measureContents,
  memberIn,
  roomAt,
  Status,
} from "../../shared/clients/commands/etcd.ts";
import { statFiles } from "../../shared/clients/commands/install.ts";
import type { NodeSession, NodeShell } from "../../shared/clients/node-shell.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { placeOf, type Server } from "../../shared/domain/facts/control-plane.ts";
import {
  type EtcdMember,
  etcdContents,
  etcdElections,
  etcdMember,
  etcdRoom,
  SNAPSHOT_FOLDER,
} from "../../shared/domain/facts/etcd.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { plainLine } from "../../shared/domain/text.ts";
import { defineProbe } from "../worker/probe.ts";
import { type EtcdAccess, etcdAccess, findHost, needHost } from "./server-host.ts";

const [REFUSED, TIMED_OUT] = [7, 28];
/** curl's exit codes for a refused connection, no answer in time, and a connection that was cut. */
const NO_ANSWER = [REFUSED, TIMED_OUT, 52, 56];

export const unlessRefused = <T>(call: Promise<T>) =>
  call.catch((error: unknown) => {
    if (error instanceof EtcdRefusal) return undefined;
    throw error;
  });

export async function readMember(
  shell: NodeShell,
  { client, metrics, portIsAssumed }: EtcdAccess,
): Promise<EtcdMember> {
  const page = await shell.run(request(metrics("/metrics")));
  if ("exitCode" in page && NO_ANSWER.includes(page.exitCode)) {
    const runsWithoutPort =
      portIsAssumed && page.exitCode === REFUSED && (await shell.run(listProcesses))("etcd").length > 0;
    if (!runsWithoutPort)
      return { up: false, said: page.body, ...(page.exitCode === TIMED_OUT && { hangs: true }) };
  }
  const member = memberIn(page.body);
  if (!member)
    throw new Failure(
      "refused",
      `Cannot read etcd's metrics: ${plainLine(page.body, 200)}`,
      "Start it with --listen-metrics-urls=http://127.0.0.1:2381.",
    );
  const [health, status, list] = await Promise.all([
    shell.run(request(metrics("/health"))),
    client && unlessRefused(shell.run(callEtcd(client, "maintenance/status", {}, Status))),
    client && unlessRefused(shell.run(callEtcd(client, "cluster/member/list", {}, MemberList))),
  ]);
  return {
    ...member,
    alarms: [...new Set([health.body, ...(status?.errors ?? [])].join().match(/NOSPACE|CORRUPT/g))],
    members: list?.members
      .filter(({ isLearner }) => !isLearner)
      .map(({ ID, name, peerURLs: [url] }) => ({
        id: hexId(ID),
        name: plainLine(name, 253),
        host: url ? new URL(url).hostname.replace(/^\[|\]$/g, "") : name,
      })),
  };
}

export type Gateway = EtcdAccess & { shell: NodeShell; client: EtcdClient };

export async function gatewayOn(nodes: NodeSession, server: Server): Promise<Gateway> {
  const shell = nodes.shell(placeOf(server));
  const { client, ...access } = await etcdAccess(await needHost(shell, server.node));
  if (client) return { ...access, client, shell };
  throw new Failure(
    "refused",
    `etcd on ${server.node} has no JSON gateway that kubemend knows`,
    "Use etcdctl there.",
  );
}

/** The folder may not exist yet, and is then made on the disk of the nearest one above it. */
export async function snapshotRoom(shell: NodeShell) {
  const parent = posix.dirname(SNAPSHOT_FOLDER);
  const [nearest] = await shell.run(statFiles([SNAPSHOT_FOLDER, parent]));
  return shell.run(roomAt(nearest?.path ?? posix.dirname(parent)));
}

export const etcdProbes = [
  defineProbe(etcdMember, "node", async (server, { nodes }) => {
    const host = await findHost(nodes.shell(placeOf(server)));
    return host?.etcd ? readMember(host.shell, await etcdAccess(host)) : absent;
  }),

  defineProbe(etcdContents, "node", async (server, { nodes }) => {
    const { shell, client } = await gatewayOn(nodes, server);
    return shell.run(measureContents(client));
  }),

  defineProbe(etcdRoom, "node", async (server, { nodes }) => {
    const { shell, data } = await gatewayOn(nodes, server);
    return { data: await shell.run(roomAt(data)), snapshots: await snapshotRoom(shell) };
  }),

  defineProbe(etcdElections, "node", async (server, { nodes }) => {
    const lines = (await nodes.shell(placeOf(server)).run(readPodLogs("etcd"))).flat();
    if (lines.length === 0) return absent;
    const terms = lines.flatMap(({ at, text }): [string, number][] => {
      const term = /raft\.node: \w+ (?:elected|changed) leader .*at term (\d+)/.exec(text)?.[1];
      return term ? [[term, at]] : [];
    });
    return [...new Map(terms).values()];
  }),
];
