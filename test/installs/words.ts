/** Words that make sense only on an install with this trait. */
const WORDS = {
  Kubespray:
    /[Kk]ubespray|(cluster|reset)\.yml|group_vars|\b(calico|flannel|kube)_[a-z]+_?[a-z]*\b|cilium_mtu/,
  kubeadm: /kubeadm|kubelet\.conf/,
  RKE2: /rke2|HelmChartConfig/i,
  k3s: /(?<!\/run\/)\bk3s\b/i,
  TKG: /kapp|tanzu|\bTKG/i,
  Talos: /talos|machineconfig/i,
  shell:
    /systemctl|journalctl|firewall-cmd|chronyc|crictl|udev|(?<!no shell, )\bSSH\b|\/etc\/(sysctl|modules-load)\.d|\bdu -/,
  "own units": /(systemctl \w+|journalctl -u) (kubelet|containerd)\b/,
  "bare crictl": /(?<!\/)crictl(?! --config|\.yaml| could)/,
  "/etc/cni": /(?<!agent)\/etc\/cni/,
  Calico: /calico|felix/i,
  "Tigera operator": /tigera|Installation\b/,
  Canal: /canal/i,
  Flannel: /flannel/i,
  Cilium: /cilium/i,
  Antrea: /antrea/i,
};

function wordsOf({ finding, plan }) {
  const { summary, evidence, warnings, remedy, instructions, permanentFix } = finding;
  const steps = plan?.steps.flatMap((step) => [step.summary, JSON.stringify(step.input)]);
  return [summary, evidence, warnings, remedy, instructions, permanentFix, steps, plan?.cautions]
    .flat()
    .filter(Boolean)
    .join("\n");
}

/** What is wrong with the words of a finding and its plan: those of `own` that they lack, and those of other installs. */
export function wrongWords(rootCause, { traits }, own = []) {
  const words = wordsOf(rootCause);
  const lacking = own.filter((one) => one && !(one.test?.(words) ?? words.includes(one)));
  const foreign = Object.entries(WORDS).flatMap(([trait, pattern]) =>
    traits.includes(trait) ? [] : (pattern.exec(words)?.[0] ?? []),
  );
  const broken = /undefined|could not make a plan/.exec(words) ?? [];
  const wrongs = [
    ...lacking.map((one) => `It lacks ${one}.`),
    ...[...foreign, ...broken].map((word) => `It says ${word}.`),
  ];
  return wrongs.length > 0 ? [...wrongs, words].join("\n") : "";
}
