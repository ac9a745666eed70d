// The nodes really lose their link and their kubelet. vCenter is a STAND-IN, told the same.
import { vcenterStandIn } from "../../stand-ins/vcenter.ts";
import { condition, isReady } from "../harness/kube.ts";
import { startLab } from "../harness/lab.ts";
import { sh, until } from "../harness/process.ts";
import { installCalico } from "../stand-ins/calico/install.ts";
import { defineArea } from "./case.ts";

async function start() {
  const lab = await startLab({
    controllerManagerFlags: { "node-monitor-grace-period": "15s", "node-monitor-period": "1s" },
    kubeletConfig: { nodeLeaseDurationSeconds: 12 },
  });
  await installCalico(lab);
  const vcenter = await vcenterStandIn();
  const [first, second] = ["esx-1", "esx-2"].map((name) => vcenter.addHost(name));
  const vms = {};
  for (const { name, address } of lab.nodes) {
    vms[name] = vcenter.addVm(name, name === "n1" ? first : second, { address });
    await lab.kube.patch(`/api/v1/nodes/${name}`, { spec: { providerID: `vsphere://${vms[name].uuid}` } });
  }

  const nodeObject = (name: string) => lab.kube.get(`/api/v1/nodes/${name}`);
  async function run(name: string, running: boolean) {
    const node = lab.node(name);
    await sh(`ip link set ${node.port} ${running ? "up" : "down"}`);
    await node.systemctl(running ? "start" : "stop", "kubelet");
    await until(
      `the status of ${name}`,
      async () => condition(await nodeObject(name), "Ready").status === (running ? "True" : "Unknown"),
    );
  }
  const world = {
    lab,
    vcenter,
    vms,
    second,
    run,
    nodeObject,
    switching: Promise.resolve(),
    stop: vcenter.stop,
  };
  vcenter.state.onPower = ({ name, power }) => {
    world.switching = run(name, power === "poweredOn");
  };
  return world;
}

const setPower = (power: string) => async (world) => {
  if (world.vms.n2.power !== power) world.vcenter.setPower(world.vms.n2, power, "VSPHERE.LOCAL\\backup");
  await world.switching;
};

const setHost =
  (connection: string) =>
  ({ second, run }) => {
    second.connection = connection;
    return Promise.all(["n2", "n3"].map((name) => run(name, connection === "connected")));
  };

const works = async ({ nodeObject }) => isReady(await nodeObject("n2"));
const labels = { node: "n2" };

export default defineArea({
  start,
  config: ({ vcenter }) => ({ vcenters: [{ ...vcenter.config, pollEvery: false }] }),
  cases: [
    { name: "healthy, with a vCenter", causes: [], labels },
    {
      name: "a VM that is off",
      causes: ["vm-powered-off"],
      labels,
      inject: setPower("poweredOff"),
      heal: setPower("poweredOn"),
      works,
      ends: "repaired",
    },
    {
      name: "a lost ESXi host",
      causes: ["esxi-host-lost"],
      labels,
      inject: setHost("notResponding"),
      heal: setHost("connected"),
      works,
    },
  ],
});
