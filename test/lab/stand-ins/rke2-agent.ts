// A stand-in for the rke2-agent unit: it gets a new client certificate as it starts, and then runs the kubelet.
import type { Lab } from "../harness/lab.ts";
import { clientCertFile, type LabNode } from "../harness/node.ts";

const agent = "/var/lib/rancher/rke2/agent";

const start = `
cd ${agent}
mv next.pem client-kubelet.crt
cp renewed.pem next.pem
exec kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=${agent}/kubelet.kubeconfig --rotate-certificates=false`;

/** Hands the node's kubelet over to the unit. Its first start gets a certificate that has already expired. */
export async function runRke2AgentWithExpiredCertificate(lab: Lab, node: LabNode) {
  const subject = `/O=system:nodes/CN=system:node:${node.name}`;
  const [expired, fresh] = [await lab.ca.issue({ subject, days: -1 }), await lab.ca.issue({ subject })];
  await node.write(`${agent}/next.pem`, expired.pem, "600");
  await node.write(`${agent}/renewed.pem`, fresh.pem, "600");
  await node.sh(`
    systemctl disable --quiet --now --no-reload kubelet
    sed 's|${clientCertFile}|${agent}/client-kubelet.crt|g' /etc/kubernetes/kubelet.conf >${agent}/kubelet.kubeconfig
    rm -r /etc/kubernetes/kubelet.conf /usr/lib/systemd/system/kubelet.service*
    systemctl daemon-reload`);
  const annotations = { "rke2.io/node-args": '["agent"]' };
  await lab.kube.patch(`/api/v1/nodes/${node.name}`, { metadata: { annotations } });
  await node.startUnit("rke2-agent", ["sh", "-ec", start]);
}
