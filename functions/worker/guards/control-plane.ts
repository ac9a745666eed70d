import { type Guard, inCluster, nodesHeldBy } from "./guard.ts";

export const controlPlaneGuard: Guard = ({ incident, step: { node, disruptive }, availability, open }) => {
  if (node === undefined || !availability?.controlPlane.includes(node)) return undefined;
  const { controlPlane, notReady } = availability;
  const busy = inCluster(open, incident.target.cluster)
    .flatMap(nodesHeldBy)
    .find((held) => controlPlane.includes(held));
  if (busy) return { waitsFor: `control-plane nodes go one at a time, and ${busy} is under repair` };

  if (!disruptive || notReady.includes(node)) return undefined;
  const left = controlPlane.filter((name) => name !== node && !notReady.includes(name)).length;
  const quorum = Math.floor(controlPlane.length / 2) + 1;
  if (left >= quorum) return undefined;
  return {
    waitsFor: `without ${node}, ${left} of ${controlPlane.length} control-plane nodes would be up, and quorum needs ${quorum}`,
  };
};
