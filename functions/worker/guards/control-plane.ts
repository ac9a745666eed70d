import { type Guard, inCluster, nodesHeldBy } from "./guard.ts";

export const controlPlaneGuard: Guard = ({
  change,
  incident,
  write: { node, disruptive },
  availability,
  open,
  taken,
}) => {
  if (node === undefined || !availability?.controlPlane.includes(node)) return undefined;
  const { cluster } = incident.target;
  const { controlPlane, notReady } = availability;
  const peers = controlPlane.filter((name) => name !== node);
  const busy = inCluster(open, cluster)
    .flatMap(nodesHeldBy)
    .find((held) => peers.includes(held));
  if (busy) return { waitsFor: `control-plane nodes go one at a time, and ${busy} is under repair` };
  if (!disruptive) return undefined;

  // A node that is down already costs no quorum, and its repair must not wait for ever on a peer that stays down.
  const down = notReady.includes(node);
  const away = taken.find(
    (peer) => peer.cluster === cluster && peers.includes(peer.node) && (!down || change.now < peer.settlesAt),
  );
  if (away)
    return {
      waitsFor: `control-plane nodes go one at a time, and ${away.node} has not been seen healthy since its repair`,
    };

  const left = peers.filter((name) => !notReady.includes(name)).length;
  const quorum = Math.floor(controlPlane.length / 2) + 1;
  if (down || left >= quorum) return undefined;
  return {
    waitsFor: `without ${node}, ${left} of ${controlPlane.length} control-plane nodes would be up, and quorum needs ${quorum}`,
  };
};
