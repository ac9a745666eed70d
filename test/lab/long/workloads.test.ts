import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { KUBELET_CONFIG, manifest, RESTART_KUBELET, SYSTEM, startWorld } from "../field/world.ts";
import { asking } from "../harness/asking.ts";
import { toolboxImage } from "../harness/image.ts";
import { condition, isReady } from "../harness/kube.ts";
import { until } from "../harness/process.ts";

// The ways in which a pod's failure follows the platform, on a kubeadm cluster. Flannel is a stand-in.
const PODS = "/api/v1/namespaces/default/pods";
let world, lab, kube, ask;
beforeAll(async () => {
  world = await startWorld("flannel");
  ({ lab, kube } = world);
  ask = asking(lab, world.ssh);
}, 600_000);
afterEach(() => world.restore());
afterAll(() => lab?.stop());

const podSpec = (spec: object, container = {}) => ({
  automountServiceAccountToken: false,
  terminationGracePeriodSeconds: 1,
  containers: [{ name: "main", image: toolboxImage, ...container }],
  ...spec,
});
const onNode = (name: string) => ({ nodeSelector: { "kubernetes.io/hostname": name } });

const podGets = (name: string, state: (pod) => unknown) =>
  until(`${name} to get that far`, async () => state(await kube.get(`${PODS}/${name}`)));

async function createPod(name: string, spec: object, state: (pod) => unknown) {
  world.undo(() => kube.delete(`${PODS}/${name}?gracePeriodSeconds=0`));
  await kube.create({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
  await podGets(name, state);
}

const unpulled = ({ status }) => /ImagePull/.test(status.containerStatuses[0].state.waiting.reason);
const unplaced = (pod) => condition(pod, "PodScheduled")?.status === "False";

async function expectToFollow(pod: string, cause: string, words: RegExp) {
  const { code, found } = await ask.diagnose({}, "--pod", `default/${pod}`);
  expect.soft([code, found]).toMatchObject([1, [{ cause, summary: expect.stringMatching(words) }]]);
}

const expectItsOwn = async (pod: string) =>
  expect.soft(await ask.diagnose({}, "--pod", `default/${pod}`)).toMatchObject({ code: 0, found: [] });

test("an image cannot be pulled, for want of DNS or of a route, or because its name is wrong", async () => {
  const from = (nodeName, registry) => podSpec({ nodeName }, { image: `${registry}/shop:1` });
  await world.change("n2", "ip route add unreachable 198.18.255.1", "ip route del unreachable 198.18.255.1");
  await world.edit(
    "n3",
    "/etc/resolv.conf",
    "echo nameserver 127.0.0.1 >$file",
    "systemctl restart containerd",
  );
  await Promise.all([
    createPod("misspelt", from("n1", "exmaple.com"), unpulled),
    createPod("unrouted", from("n2", "example.com"), unpulled),
    createPod("unresolved", from("n3", "example.com"), unpulled),
  ]);
  await expectItsOwn("misspelt");
  await expectToFollow("unrouted", "pod-follows-network", /platform: .*(route|reach)/);
  await expectToFollow("unresolved", "pod-follows-dns", /platform: .*(resolve|lookup)/);
});

test("replicas fail on one node alone, and then the CNI's agent is down there", async () => {
  const labels = { app: "shop" };
  const volumes = [{ name: "etc", hostPath: { path: "/etc" } }];
  const container = {
    readinessProbe: { exec: { command: ["test", "!", "-e", "/host/unfit"] }, periodSeconds: 1 },
    volumeMounts: [{ name: "etc", mountPath: "/host" }],
  };
  const spread = {
    maxSkew: 1,
    topologyKey: "kubernetes.io/hostname",
    whenUnsatisfiable: "DoNotSchedule",
    nodeTaintsPolicy: "Honor",
    labelSelector: { matchLabels: labels },
  };
  await world.change("n3", "touch /etc/unfit", "rm /etc/unfit");
  world.undo(() => lab.kubectl("delete", "deployment", "shop"));
  await kube.create({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "shop" },
    spec: {
      replicas: 4,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: podSpec({ volumes, topologySpreadConstraints: [spread] }, container),
      },
    },
  });
  const replicas = (ready: number) =>
    until(`${ready} of the running replicas to be ready`, async () => {
      const pods = await kube.list(`${PODS}?labelSelector=app%3Dshop&fieldSelector=status.phase%3DRunning`);
      return pods.length === 4 && pods.filter(isReady).length === ready && pods;
    });
  const { name } = (await replicas(2)).find((pod) => !isReady(pod)).metadata;
  await expectToFollow(name, "pod-follows-node", /ready on other nodes, and none is on n3/);

  await world.change("n2", "touch /etc/unfit", "rm /etc/unfit");
  await replicas(0);
  await expectItsOwn(name);

  const agents = `${SYSTEM}/pods?labelSelector=k8s-app%3Dkube-flannel-ds&fieldSelector=spec.nodeName%3Dn3`;
  const [{ metadata }] = await kube.list(agents);
  world.undo(() => kube.delete(agents).then(world.cni.settled));
  await lab.kubectl(
    "-n",
    "kube-system",
    "set",
    "image",
    `pod/${metadata.name}`,
    "*=registry.invalid/flannel:1",
  );
  await until("the agent to be down", async () => !(await kube.list(agents)).some(isReady));
  await expectToFollow(name, "pod-follows-network", /kube-flannel-ds-\w+ is not ready on its node, n3/);
});

test("a pod is not scheduled, for its claim or for its own demands", async () => {
  world.undo(() => kube.delete("/api/v1/namespaces/default/persistentvolumeclaims/data"));
  await kube.create({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  await createPod("unbound", podSpec({ volumes }), (pod) =>
    /unbound/.test(condition(pod, "PodScheduled").message),
  );
  await createPod("greedy", podSpec({}, { resources: { requests: { cpu: "900" } } }), unplaced);
  await expectToFollow("unbound", "pod-follows-volume", /unbound immediate PersistentVolumeClaims/);
  await expectItsOwn("greedy");
});

async function cordon(node: string) {
  world.undo(() => lab.kubectl("uncordon", node));
  await lab.kubectl("cordon", node);
  await until("the taint", async () => (await kube.get(`/api/v1/nodes/${node}`)).spec.taints);
}

test("a pod waits for a node that is cordoned", async () => {
  await cordon("n3");
  await createPod("pinned", podSpec(onNode("n3")), unplaced);
  await expectToFollow("pinned", "pod-follows-node", /n3 suits it but for its taint .*unschedulable/);
});

test("a pod waits to be beside, or away from, one on a cordoned node", async () => {
  await createPod("db", podSpec(onNode("n3")), isReady);
  await lab.kubectl("label", "pod", "db", "app=db");
  await cordon("n3");
  const near = (app) => ({
    requiredDuringSchedulingIgnoredDuringExecution: [
      { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { app } } },
    ],
  });
  await createPod("beside", podSpec({ affinity: { podAffinity: near("db") } }), unplaced);
  await createPod("lonely", podSpec({ affinity: { podAffinity: near("cache") } }), unplaced);
  await createPod("away", podSpec({ ...onNode("n3"), affinity: { podAntiAffinity: near("db") } }), unplaced);
  await expectToFollow("beside", "pod-follows-node", /n3 suits it/);
  await expectItsOwn("lonely");
  await expectItsOwn("away");

  await lab.kubectl("uncordon", "n3");
  await podGets("beside", isReady);
  for (const name of ["lonely", "away"]) await podGets(name, unplaced);
});

test("a node under pressure evicts one pod, and takes no other", async () => {
  await createPod("evicted", podSpec(onNode("n3")), isReady);
  const threshold = "sed -i 's/^evictionHard:/&\\n  pid.available: \"5000000\"/' $file";
  await world.edit("n3", KUBELET_CONFIG, threshold, RESTART_KUBELET);
  await podGets("evicted", ({ status }) => status.phase === "Failed");
  await createPod("unwanted", podSpec(onNode("n3")), unplaced);
  await createPod("greedy", podSpec({}, { resources: { requests: { cpu: "900" } } }), unplaced);
  await expectItsOwn("greedy");
  await expectToFollow("evicted", "pod-follows-node", /n3 ended it: .*(pids|PIDPressure)/);
  await expectToFollow("unwanted", "pod-follows-node", /n3 suits it but for its taint .*pid-pressure/);
});

test("a pod stays Terminating on a silent node", async () => {
  await createPod("undead", podSpec(onNode("n3")), isReady);
  await world.change("n3", "systemctl stop kubelet", "systemctl start kubelet");
  await kube.delete(`${PODS}/undead`);
  await podGets("undead", (pod) => !isReady(pod));
  await expectToFollow("undead", "pod-follows-node", /stays Terminating, because its node, n3/);
});

test("a pod waits, because no scheduler runs", async () => {
  await world.edit("n1", manifest("kube-scheduler"), "rm $file");
  await until("the scheduler to end", () => lab.node("n1").sh("! pgrep -x kube-scheduler && echo gone"));
  await createPod(
    "waiting",
    podSpec({}),
    ({ metadata }) => Date.now() - Date.parse(metadata.creationTimestamp) > 61_000,
  );
  await expectToFollow("waiting", "pod-follows-cluster", /no scheduler has looked at it/);
  expect((await ask.diagnose({ ssh: world.ssh })).found).toMatchObject([{ cause: "scheduler-down" }]);
});
