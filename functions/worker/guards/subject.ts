import { hasWritten, leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import { describeSubject } from "../../../shared/domain/target.ts";
import { type Guard, inCluster, nodesHeldBy } from "./guard.ts";

function objectsOf(incident: StoredIncident): string[] {
  const written = incident.plan?.steps.map(({ object }) => object) ?? [];
  return [leadFinding(incident)?.subject, ...written].flatMap((subject) =>
    subject ? describeSubject(subject) : [],
  );
}

/** From its first step until it closes, a repair has its subject and its node to itself. */
export const subjectGuard: Guard = ({ incident, write: { node }, open }) => {
  const own = objectsOf(incident);
  for (const other of inCluster(open, incident.target.cluster).filter(hasWritten)) {
    // Of two that have both begun, the earlier goes on, so that they cannot wait for each other.
    if (hasWritten(incident) && incident.id < other.id && other.status === "deferred") continue;
    const object = objectsOf(other).find((name) => own.includes(name));
    const shared = nodesHeldBy(other).some((held) => held === node) ? `node ${node}` : object;
    if (shared) return { waitsFor: `incident ${other.id} is repairing ${shared}` };
  }
  return undefined;
};
