// A STAND-IN for kube-proxy, which the light lab lacks: the rules of its iptables mode, for one Service on one node.
import { until } from "../harness/process.ts";
import type { Scene } from "./scene.ts";

const SERVICES = "/api/v1/namespaces/default/services";
const SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";

/** Puts a Service in front of the server, and aims the flow at it. `spec` and `port` replace what is right. */
export async function addService(scene: Scene, spec = {}, port = {}) {
  const { world, flow, dice } = scene;
  const { kube } = world.lab;
  const name = dice.name();
  const whole = {
    selector: { app: flow.server.name },
    ipFamilies: [`IPv${flow.family}`],
    ports: [{ port: flow.port, protocol: flow.protocol.toUpperCase(), ...port }],
    ...spec,
  };
  scene.log.push(`Service ${name}: ${JSON.stringify(whole)}`);
  const service = await kube.create({ apiVersion: "v1", kind: "Service", metadata: { name }, spec: whole });
  scene.afterwards(() => kube.delete(`${SERVICES}/${name}`));
  Object.assign(flow, { target: `service/default/${name}`, address: service.spec.clusterIP });

  const [slice] = await until(`the endpoints of ${name}`, async () => {
    const slices = await kube.list(`${SLICES}?labelSelector=kubernetes.io/service-name%3D${name}`);
    return slices.length > 0 && slices;
  });
  const endpoint =
    slice.ports?.[0] && slice.endpoints?.find(({ conditions }) => conditions.ready)?.addresses[0];

  const program = flow.family === 6 ? "ip6tables" : "iptables";
  const change = (table: string, add: string, remove: string, what: string) =>
    scene.change(
      flow.client.host,
      `${program} -t ${table} ${add} ${what}`,
      `${program} -t ${table} ${remove} ${what}`,
    );
  const match = `-d ${flow.address} -p ${flow.protocol} --dport ${flow.port}`;
  if (!endpoint) {
    change(
      "filter",
      "-A",
      "-D",
      `FORWARD ${match} -m comment --comment 'default/${name} has no endpoints' -j REJECT`,
    );
    return;
  }
  const [svc, sep] = ["SVC", "SEP"].map((kind) => `KUBE-${kind}-${name.toUpperCase().repeat(2)}`);
  const to = `${flow.family === 6 ? `[${endpoint}]` : endpoint}:${slice.ports[0].port}`;
  for (const chain of [svc, sep]) change("nat", "-N", "-X", chain);
  change("nat", "-A", "-D", `${sep} -p ${flow.protocol} -j DNAT --to-destination ${to}`);
  change("nat", "-A", "-D", `${svc} -j ${sep}`);
  change(
    "nat",
    "-A",
    "-D",
    `PREROUTING ${match} -m comment --comment 'default/${name} cluster IP' -j ${svc}`,
  );
}
