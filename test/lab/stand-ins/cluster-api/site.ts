import { expect } from "vitest";
import { startKubeadmLab } from "../../harness/kubeadm.ts";
import { serve } from "../../harness/kubemend.ts";
import { startLab } from "../../harness/lab.ts";
import { until } from "../../harness/process.ts";
import { installClusterApi } from "./provider.ts";
import { HOLD_SECONDS, startSegment } from "./segment.ts";

const GRACE_MS = 3000;
let subnet = 0;

/** A management cluster with kubemend watching it. Each test adds a workload cluster on a segment of its own. */
export async function startSite(provider, { kubeadm = false, ssh = {}, ...config } = {}) {
  const lab = kubeadm
    ? await startKubeadmLab({ nodes: 1 })
    : await startLab({ nodes: 0, apiServerFlags: { "enable-bootstrap-token-auth": true } });
  const clusterApi = await installClusterApi(lab, provider);
  const server = await serve(lab, {
    cluster: { clusterApi: true, nodeAccess: { ssh: { ...clusterApi.nodeAccess.ssh, ...ssh } } },
    policy: { playbooks: { "stale-arp": { mode: "auto", joinGrace: `${GRACE_MS}ms` } } },
    ...config,
  });

  /** The newest incident about the Machine, once it satisfies `wanted`. */
  async function incidentOf(machine, wanted) {
    let seen;
    const look = async () => {
      seen = (await server.incidents()).find(
        ({ target, mergedInto }) => target.name === machine.name && !mergedInto,
      );
      return seen && wanted(seen) && seen;
    };
    return until(`the incident of ${machine.name}`, look, 90_000).catch((cause) => {
      throw new Error(JSON.stringify(seen ?? "No incident", null, 1), { cause });
    });
  }

  /** Once kubemend ties an Event of the Machine to its Node, it has noted the address too. */
  function remembered({ namespace, name: machine }) {
    // Events and Machines come by separate watches, so the first Event may overtake the Node.
    return until(`kubemend to see ${machine}`, async () => {
      if ((await server.signals()).some(({ labels }) => labels.node === machine)) return true;
      const involvedObject = { kind: "Machine", namespace, name: machine };
      const metadata = { namespace, generateName: `${machine}.` };
      await lab.kube.create({
        apiVersion: "v1",
        kind: "Event",
        reason: "SuccessfulSetNodeRef",
        metadata,
        involvedObject,
      });
      return false;
    });
  }

  const addSegment = (direct = false) =>
    startSegment(lab, `198.${direct ? 19 : 18}.${64 + ++subnet}`, { direct });

  /** Its address .20 has just been freed by a Machine that the gateway still remembers. */
  async function rollingCluster(name: string, { direct = false } = {}) {
    const segment = await addSegment(direct);
    const cluster = await clusterApi.addCluster(name, segment);
    const addMachine = (suffix: string, last: number, options?) =>
      cluster.addMachine(`${name}-${suffix}`, segment.address(last), options);
    const addJoined = async (suffix: string, last: number) => {
      // A controller manager would soon find that a Node with no kubelet has gone silent.
      const isReal = kubeadm && suffix === "neighbour";
      const machine = await addMachine(suffix, last, isReal ? { join: {} } : { joined: true });
      if (isReal) await machine.joins();
      await remembered(machine);
      return machine;
    };
    const [old, neighbour] = await Promise.all([addJoined("old", 20), direct || addJoined("neighbour", 10)]);
    await old.remove();
    return { segment, cluster, addMachine, old, neighbour, address: segment.address(20) };
  }

  /** Shows the gateway silent, lets kubemend at it, and shows traffic flowing and the Machine joined. */
  async function repairs(
    { segment, addMachine, address },
    suffix: string,
    previousMac: string,
    { prepare = (_guest) => {}, image = undefined } = {},
  ) {
    let answered;
    const machine = await addMachine(suffix, 20, {
      join: {},
      image,
      async beforeObjects(guest) {
        expect(await segment.answers(guest)).toBe(false);
        expect(await segment.entry(address)).toBe(previousMac);
        prepare(guest);
        const ping = [
          "ping",
          "-c",
          "1",
          "-i",
          "0.05",
          "-w",
          String(HOLD_SECONDS / 4),
          segment.gatewayAddress,
        ];
        answered = guest.attempt(ping).then(({ code }) => ({ code, at: Date.now() }));
      },
    });
    await incidentOf(machine, ({ status }) => status === "verifying");
    const { code, at } = await answered;
    expect(code).toBe(0);
    expect(await segment.entry(address)).toBe(machine.guest.mac);
    const seconds = (at - machine.createdAt - GRACE_MS) / 1000;
    console.log(
      `${machine.name}: the gateway answered ${seconds.toFixed(1)} s after the grace, 1/${Math.floor(HOLD_SECONDS / seconds)} of its ${HOLD_SECONDS} s`,
    );

    await machine.joins();
    const incident = await incidentOf(machine, ({ status }) => status !== "verifying");
    expect(incident).toMatchObject({
      status: "repaired",
      target: { kind: "machine", cluster: machine.namespace },
      plan: { steps: [{ action: "announce-address", input: { nic: "ens224" } }] },
      proof: { result: "passed" },
    });
    expect(incident.findings[0]).toMatchObject({ playbook: "stale-arp", cause: "stale-gateway-arp" });
    return { machine, incident, evidence: incident.findings[0].evidence.join("\n") };
  }

  return { lab, clusterApi, server, incidentOf, addSegment, rollingCluster, repairs };
}
