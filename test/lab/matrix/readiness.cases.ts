import { agentDaemonSet } from "../harness/daemon-set.ts";
import { condition } from "../harness/kube.ts";
import { startLab } from "../harness/lab.ts";
import { until } from "../harness/process.ts";
import { annotateAsRke2, installer, wrapperPath } from "../stand-ins/calico/installer.ts";
import { calicoApi, calicoCrds } from "../stand-ins/calico/objects.ts";
import { defineArea } from "./case.ts";

const NO_CNI = ["--cni", "none"];
const DAEMON_SETS = "/apis/apps/v1/namespaces/kube-system/daemonsets";
const podsOf = (name) => `/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3D${name}`;

async function startAgents(lab, name, container, hasShown) {
  await lab.kube.create(agentDaemonSet({ name, container }));
  await until(`the pods of ${name}`, async () => {
    const states = (await lab.kube.list(podsOf(name))).map(({ status }) => status.containerStatuses[0].state);
    return states.filter(hasShown).length === lab.nodes.length;
  });
}

async function removeAgents(lab, name) {
  await lab.kube.delete(`${DAEMON_SETS}/${name}`);
  await until(`the pods of ${name} to go`, async () => (await lab.kube.list(podsOf(name))).length === 0);
}

const asItWas = ({ lab }) => annotateAsRke2(lab, NO_CNI);

// Every case here shows the same kubelet message.
export default defineArea({
  async start() {
    const lab = await startLab({ nodes: 2 });
    await asItWas({ lab });
    await until("the kubelets to miss only a CNI", async () =>
      (await lab.kube.list("/api/v1/nodes")).every((node) =>
        condition(node, "Ready").message.startsWith("container runtime network"),
      ),
    );
    return { lab, install: installer(lab) };
  },
  config: () => ({
    policy: {
      playbooks: Object.fromEntries(
        ["calico-install", "cni-absent", "cni-agent"].map((name) => [name, { settle: "0s" }]),
      ),
    },
  }),
  cases: [
    { name: "no CNI by design", causes: [] },
    {
      name: "no CNI, and none chosen",
      causes: ["no-cni"],
      inject: ({ lab }) => annotateAsRke2(lab, null),
      heal: asItWas,
    },
    {
      name: "RKE2's Canal never installed",
      causes: ["bundled-cni-missing"],
      inject: ({ lab }) => annotateAsRke2(lab, []),
      heal: asItWas,
    },
    {
      name: "an installer stopped after its tools",
      causes: ["partial-install"],
      inject: ({ lab, install }) => Promise.all([annotateAsRke2(lab, null), install.tools()]),
      heal: ({ lab }) =>
        Promise.all([asItWas({ lab }), ...lab.nodes.map((node) => node.sh(`rm -f ${wrapperPath}`))]),
    },
    {
      name: "an installer stopped after the IP pool",
      causes: ["partial-install"],
      inject: ({ install }) => install.crds().then(install.settings),
      async heal({ lab }) {
        for (const { metadata } of calicoCrds())
          await lab.kube.delete(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${metadata.name}`);
        await until("Calico's CRDs to go", async () => !(await lab.kube.get(calicoApi)));
      },
    },
    {
      name: "Cilium's image cannot be pulled",
      causes: ["cni-not-starting"],
      inject: ({ lab }) =>
        startAgents(lab, "cilium", { image: "lab.invalid/cilium:1" }, ({ waiting }) =>
          /Image/.test(waiting?.reason),
        ),
      heal: ({ lab }) => removeAgents(lab, "cilium"),
    },
    {
      name: "kube-vip without kube-proxy",
      causes: ["kube-vip-down"],
      // The pod only sleeps, which leaves the Lease without a holder, as the real one does.
      async inject({ lab }) {
        await annotateAsRke2(lab, [...NO_CNI, "--disable-kube-proxy", "true"]);
        const env = ["cp_enable", "vip_arp"].map((name) => ({ name, value: "true" }));
        await startAgents(lab, "kube-vip", { env }, ({ running }) => running);
      },
      heal: ({ lab }) => Promise.all([asItWas({ lab }), removeAgents(lab, "kube-vip")]),
    },
  ],
});
