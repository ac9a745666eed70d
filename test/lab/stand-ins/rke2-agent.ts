// A stand-in for the rke2-agent unit: it gets a new client certificate as it starts, and then runs the kubelet.
import type { Lab } from "../harness/lab.ts";
import type { LabNode } from "../harness/node.ts";

/** Hands the node's kubelet over to the unit. Its first start gets a certificate that has already expired. */
export async function runRke2AgentWithExpiredCertificate(lab: Lab, node: LabNode) {
  const agent = "/var/lib/rancher/rke2/agent";
  const subject = `/O=system:nodes/CN=system:node:${node.name}`;
  const [expired, fresh] = [await lab.ca.issue({ subject, days: -1 }), await lab.ca.issue({ subject })];
  await node.write(`${agent}/next.pem`, expired.pem, "600");
  await node.write(`${agent}/renewed.pem`, fresh.pem, "600");
  await node.systemctl("stop", "kubelet");
  await node.sh(`
    sed 's|/var/lib/kubelet/pki/kubelet-client-current.pem|${agent}/client-kubelet.crt|g' \
      /etc/kubernetes/kubelet.conf >${agent}/kubelet.kubeconfig
    sed 's|/etc/kubernetes/kubelet.conf|${agent}/kubelet.kubeconfig|' /run/units/kubelet.command >${agent}/run
    rm /etc/kubernetes/kubelet.conf /run/units/kubelet.command`);
  const annotations = { "rke2.io/node-args": '["agent"]' };
  await lab.kube.patch(`/api/v1/nodes/${node.name}`, { metadata: { annotations } });
  const start = `cd ${agent}; mv next.pem client-kubelet.crt; cp renewed.pem next.pem; . ./run`;
  await node.startUnit("rke2-agent", ["sh", "-ec", start]);
}
