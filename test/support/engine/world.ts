// A stand-in for a fleet, cut down to what the engine's own rules need: switches that are off when they should be on.
// It counts writes where they arrive, and can be reached from other processes.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export function createWorld({ clusters = ["prod"], nodes = 3, controlPlane = 0 } = {}) {
  const state = Object.fromEntries(
    clusters.map((cluster) => [
      cluster,
      {
        nodes: Array.from({ length: nodes }, (_, index) => ({
          name: `n${index + 1}`,
          uid: `uid-n${index + 1}`,
          ready: true,
          cordoned: false,
          controlPlane: index < controlPlane,
        })),
        switches: new Map(),
        // Traffic that no switch can bring back.
        severed: false,
        down: false,
      },
    ]),
  );
  const switchOf = (cluster, name) => {
    const { switches } = state[cluster];
    if (!switches.has(name)) switches.set(name, { value: "on", version: 1 });
    return switches.get(name);
  };

  const calls = {
    nodes: (cluster) => state[cluster].nodes,
    read: (cluster, name) => ({ ...switchOf(cluster, name) }),
    flows: (cluster, name) => switchOf(cluster, name).value === "on" && !state[cluster].severed,
    write(cluster, name, value, version) {
      if (String(switchOf(cluster, name).version) !== version) return false;
      world.set(name, value, cluster);
      world.writes.push(`${cluster}/${name}=${value}`);
      return true;
    },
    reboot: (cluster, node) => void world.reboots.push(`${cluster}/${node}`),
    startPod(_cluster, session) {
      world.pods.add(session);
      world.podsStarted += 1;
    },
    deletePods: (_cluster, session) => void world.pods.delete(session),
  };

  const world = {
    state,
    writes: [],
    reboots: [],
    pods: new Set(),
    podsStarted: 0,
    /** Awaited before each call arrives, and after it has taken effect. */
    before: async (_call, ..._args) => {},
    after: async (_call, ..._args) => {},
    get: (name, cluster = clusters[0]) => switchOf(cluster, name).value,
    set(name, value, cluster = clusters[0]) {
      const target = switchOf(cluster, name);
      Object.assign(target, { value, version: target.version + 1 });
    },
    node: (name, cluster = clusters[0]) => state[cluster].nodes.find((node) => node.name === name),
    async call(call, cluster, ...args) {
      await world.before(call, cluster, ...args);
      if (state[cluster].down) return { down: true };
      const result = calls[call](cluster, ...args);
      await world.after(call, cluster, ...args);
      return { result };
    },
  };
  return world;
}

/** A caller may put its name in the path. `onCall` sees it before the world does. */
export async function serveWorld(world) {
  const server = createServer(async (request, response) => {
    const call = await json(request).catch(() => undefined);
    if (!call) return response.end();
    await served.onCall(request.url.slice(1), ...call);
    const answer = await world.call(...call);
    served.calls.push(call.slice(0, 3).join(" "));
    return response.end(JSON.stringify(answer));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const served = {
    url: `http://127.0.0.1:${server.address().port}`,
    calls: [],
    onCall: async (_caller, ..._call) => {},
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return served;
}

export function remoteWorld(url) {
  return {
    call: async (...call) => (await fetch(url, { method: "POST", body: JSON.stringify(call) })).json(),
  };
}
