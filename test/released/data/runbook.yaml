name: restart-stuck-ingress
title: The ingress controller is stuck
alert:
  name: IngressStuck
preconditions:
  - node: { condition: Ready, status: "True" }
  - pod: { namespace: ingress, selector: app=ingress, ready: false, for: 5m }
actions:
  - restartPod: { namespace: ingress, selector: app=ingress }
check:
  - pod: { namespace: ingress, selector: app=ingress, ready: true }
within: 2m
risk: safe
permanentFix: Give the controller a liveness probe.
