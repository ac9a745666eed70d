import { quote } from "../harness/process.ts";
import { calicoObject } from "../stand-ins/calico/objects.ts";
import { networkPolicy } from "../stand-ins/policy/enforce.ts";
import type { Fault } from "./scene.ts";
import { addService } from "./service.ts";

const withPorts = { protocols: ["tcp", "udp"] } satisfies Fault["needs"];

const unknownName: Fault = {
  mechanism: "dns",
  needs: { by: ["name"] },
  inject({ flow, dice }) {
    flow.target = `${dice.name()}.${dice.pick(["corp", "broken"])}.test`;
    return { nodes: [null], quotes: [] };
  },
};

const emptyService: Fault = {
  mechanism: "service",
  needs: { ...withPorts, by: ["service"] },
  async inject(scene) {
    const word = scene.dice.name();
    if (scene.dice.chance(0.5)) await addService(scene, { selector: { app: word } });
    else await addService(scene, {}, { targetPort: word });
    return { nodes: [null], quotes: [word] };
  },
};

const noListener: Fault = {
  mechanism: "no-listener",
  needs: { ...withPorts, by: ["pod", "address"] },
  inject({ flow, dice, world: { ports } }) {
    flow.port = dice.pick([ports.closed, ports.loopback]);
    const onLoopback = flow.port === ports.loopback && flow.family === 4;
    return { nodes: [flow.server.node], quotes: onLoopback ? ["127.0.0.1"] : [] };
  },
};

const denyingPolicy: Fault = {
  mechanism: "policy",
  needs: { ...withPorts, twoNodes: true },
  async inject(scene) {
    const { flow, dice, world } = scene;
    const [name, leaving] = [dice.name(), dice.chance(0.4)];
    const [pod, type, rules, peers] = leaving
      ? [flow.client, "Egress", "egress", "to"]
      : [flow.server, "Ingress", "ingress", "from"];
    const protocol = flow.protocol.toUpperCase();
    const allowed = dice.pick([
      [],
      [{ ports: [{ protocol, port: world.ports.closed }] }],
      [{ [peers]: [{ podSelector: { matchLabels: { app: flow.bystander.name } } }] }],
    ]);
    const denial = { action: "Deny", protocol, destination: { ports: [flow.port] } };
    await scene.addPolicy(
      dice.chance(0.5) && world.cni === "calico"
        ? calicoObject(dice.pick(["GlobalNetworkPolicy", "NetworkPolicy"]), name, {
            selector: `app == '${pod.name}'`,
            types: [type],
            [rules]: [denial, { action: "Allow" }],
          })
        : networkPolicy(name, {
            podSelector: { matchLabels: { app: pod.name } },
            policyTypes: [type],
            [rules]: allowed,
          }),
    );
    return { nodes: [pod.node], quotes: [name] };
  },
};

/** The client has used every source port while the Service led to a pod that has since gone. */
const staleEntries: Fault = {
  mechanism: "conntrack",
  needs: { by: ["service"], protocols: ["udp"], families: [4], twoNodes: true },
  async inject(scene) {
    const { flow, dice, world } = scene;
    const { host } = flow.client;
    const gone = flow.server.host.block[4].replace("0/26", String(dice.between(50, 62)));
    const rule = `PREROUTING -d ${flow.address} -p udp -j DNAT --to-destination ${gone}:${flow.port}`;
    scene.change(host, `conntrack -F; iptables -t nat -I ${rule}`, "conntrack -F");
    scene.afterwards(() => flow.server.host.sh("conntrack -F"));
    await scene.apply();
    scene.change(flow.client, world.traffic("from_every_port", flow.address, flow.port).map(quote).join(" "));
    await scene.apply().finally(() => scene.change(host, `iptables -t nat -D ${rule}`));
    return { nodes: [host.node], quotes: [gone] };
  },
};

export const clusterFaults = [unknownName, emptyService, noListener, denyingPolicy, staleEntries];
