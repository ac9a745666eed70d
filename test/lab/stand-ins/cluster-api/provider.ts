// A STAND-IN for the controllers of Cluster API and of its vSphere and Cloud Director providers. The CRDs are the
// real ones when ../shared/data is there. vSphere is run on v1beta2, and Cloud Director on v1beta1, as it is in the field.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { installCrds, minimalCrd, vendorCrds } from "../../harness/crds.ts";
import type { Lab } from "../../harness/lab.ts";
import { until } from "../../harness/process.ts";
import { sshAccess } from "../../harness/sshd.ts";
import { allowJoins, type JoinOptions, startJoin, takesRealJoins } from "./bootstrap.ts";
import type { Segment } from "./segment.ts";

const CAPI = "cluster.x-k8s.io";
const INFRASTRUCTURE = `infrastructure.${CAPI}`;

const PROVIDERS = {
  vsphere: { version: "v1beta2", core: "cluster-api", kinds: ["VSphereMachine", "VSphereVM"] },
  "cloud-director": { version: "v1beta1", core: "cluster-api-v1.7.4", kinds: ["VCDMachine"] },
};

function crd(folder: string, group: string, version: string, kind: string) {
  const minimal = minimalCrd(group, version, kind, "Namespaced");
  minimal.spec.versions[0].subresources = { status: {} };
  return vendorCrds(folder, `${group}_${kind.toLowerCase()}s.`)?.[0] ?? minimal;
}

interface MachineOptions {
  /** kubeadm is running in its guest. */
  join?: JoinOptions;
  /** It was there before the test: it has used its gateway, and has a Node. */
  joined?: boolean;
  /** One of images.ts. */
  image?(guest): Promise<unknown>;
  /** Runs once the guest is up, and before Kubernetes shows anything of it. */
  beforeObjects?(guest): unknown;
}

export type Provider = Awaited<ReturnType<typeof installClusterApi>>;

export async function installClusterApi(lab: Lab, provider: keyof typeof PROVIDERS) {
  const { version, core, kinds } = PROVIDERS[provider];
  await installCrds(lab, [
    ...["Cluster", "Machine", "MachineDeployment"].map((kind) => crd(core, CAPI, version, kind)),
    crd(core, `bootstrap.${CAPI}`, version, "KubeadmConfigTemplate"),
    ...kinds.map((kind) => crd(`cluster-api-provider-${provider}`, INFRASTRUCTURE, "v1beta2", kind)),
  ]);
  if (!takesRealJoins(lab)) await allowJoins(lab);
  const ssh = await sshAccess(lab);
  const reference = (group: string, kind: string, name: string) => ({
    kind,
    name,
    ...(version === "v1beta2" ? { apiGroup: group } : { apiVersion: `${group}/v1beta2` }),
  });

  /** A Cluster with one MachineDeployment, in a namespace of the same name. Its kubeconfig leads back to the lab's API server. */
  async function addCluster(name: string, segment: Segment) {
    const pathOf = ({ apiVersion, kind, metadata }) =>
      `/apis/${apiVersion}/namespaces/${name}/${kind.toLowerCase()}s/${metadata.name}`;
    const create = (apiVersion: string, kind: string, metadata: object, spec: object) =>
      lab.kube.create({ apiVersion, kind, metadata: { namespace: name, ...metadata }, spec });
    const setStatus = (object, status: object) => lab.kube.patch(`${pathOf(object)}/status`, { status });
    const ownedBy = ({ apiVersion, kind, metadata }) => [
      { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true },
    ];
    const machineSpec = (machine: string) => ({
      clusterName: name,
      bootstrap: { configRef: reference(`bootstrap.${CAPI}`, "KubeadmConfigTemplate", "workers") },
      infrastructureRef: reference(INFRASTRUCTURE, kinds[0], machine),
    });

    await lab.kube.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
    await lab.kube.create({
      apiVersion: "v1",
      kind: "Secret",
      type: `${CAPI}/secret`,
      metadata: { namespace: name, name: `${name}-kubeconfig` },
      stringData: { value: readFileSync(lab.kubeconfig, "utf8") },
    });
    await create(
      `${CAPI}/${version}`,
      "Cluster",
      { name },
      { controlPlaneEndpoint: { host: new URL(lab.url).hostname, port: 6443 } },
    );
    const template = await create(
      `bootstrap.${CAPI}/${version}`,
      "KubeadmConfigTemplate",
      { name: "workers" },
      { template: { spec: { preKubeadmCommands: ["swapoff -a"] } } },
    );
    await create(
      `${CAPI}/${version}`,
      "MachineDeployment",
      { name: "workers" },
      { clusterName: name, selector: {}, template: { spec: machineSpec("workers") } },
    );
    const set = {
      apiVersion: `${CAPI}/${version}`,
      kind: "MachineSet",
      metadata: { name: "workers-1", uid: randomUUID() },
    };

    async function createObjects(machineName: string, { address, mac }) {
      const labels = { [`${CAPI}/cluster-name`]: name, [`${CAPI}/deployment-name`]: "workers" };
      const machine = await create(
        `${CAPI}/${version}`,
        "Machine",
        { name: machineName, labels, ownerReferences: ownedBy(set) },
        machineSpec(machineName),
      );
      const make = (kind: string, owner, spec: object) =>
        create(
          `${INFRASTRUCTURE}/v1beta2`,
          kind,
          { name: machineName, ownerReferences: ownedBy(owner) },
          spec,
        );
      // Cloud Director's provider shows nothing of the VM until its join is over.
      if (provider === "cloud-director") return [machine, await make("VCDMachine", machine, {})];
      const spec = {
        template: "ubuntu",
        server: "vcenter.invalid",
        network: { devices: [{ networkName: "nodes" }] },
      };
      const infrastructure = await make("VSphereMachine", machine, spec);
      const vm = await make("VSphereVM", infrastructure, spec);
      await setStatus(vm, {
        addresses: [address],
        network: [{ macAddr: mac, ipAddrs: [address] }],
        host: "esx-1",
      });
      return [machine, infrastructure, vm];
    }

    /** A Machine whose guest is already up, with a new MAC and a new host key. */
    async function addMachine(
      machineName: string,
      address: string,
      { join, joined, image, beforeObjects }: MachineOptions = {},
    ) {
      const isReal = takesRealJoins(lab) && join !== undefined;
      const guest = await (isReal ? segment.addMachine : segment.addHost)(machineName, address);
      await ssh.serveOn(guest, { known: false });
      await image?.(guest);
      const log = provider === "cloud-director" ? "/root/kubeadm.err" : undefined;
      const kubeadm = join && (await startJoin(lab, guest, { log, ...join }));
      if (joined) await until(`the gateway to learn ${machineName}`, () => segment.answers(guest));
      await beforeObjects?.({ ...guest, kubeadm });
      const objects = await createObjects(machineName, guest);
      const [machine] = objects;
      const node = `/api/v1/nodes/${machineName}`;

      async function register() {
        const annotations = { [`${CAPI}/machine`]: machineName, [`${CAPI}/cluster-namespace`]: name };
        const addresses = [{ type: "InternalIP", address }];
        // After a real join the kubelet has made the Node, and Cluster API only annotates it.
        if (isReal) {
          await until(`${machineName} to register`, () => lab.kube.get(node));
          await lab.kube.patch(node, { metadata: { annotations } });
        } else
          await lab.kube.create({
            apiVersion: "v1",
            kind: "Node",
            metadata: { name: machineName, annotations },
            status: { addresses, conditions: [{ type: "Ready", status: "True" }] },
          });
        await setStatus(machine, { addresses, nodeRef: { name: machineName } });
      }

      if (joined) await register();

      return {
        namespace: name,
        name: machineName,
        guest,
        kubeadm,
        path: pathOf(machine),
        createdAt: Date.parse(machine.metadata.creationTimestamp),
        /** Gives it its Node once its kubeadm has succeeded, and not before. */
        async joins() {
          await until(`kubeadm on ${machineName}`, kubeadm.ended);
          if (!(await kubeadm.succeeded()))
            throw new Error(`kubeadm failed on ${machineName}:\n${await kubeadm.log()}`);
          await register();
        },
        async remove() {
          await guest.powerOff();
          await Promise.all([node, ...objects.map(pathOf)].map((path) => lab.kube.delete(path)));
        },
      };
    }

    return { name, addMachine, templatePath: pathOf(template) };
  }

  return { addCluster, ssh, nodeAccess: { ssh: { ...ssh.config, trustOnFirstUse: true } } };
}
