listen: 127.0.0.1:9750
store: { url: "sqlite:kubemend.db", retention: { maxAge: 30d, maxSize: 500MiB } }
queue: { url: "local:" }
patrol: { every: 5m }
policy:
  mode: approve
  windows: [{ start: "0 22 * * SAT", for: 4h, timeZone: Europe/Berlin }]
  playbooks:
    stale-arp: { mode: auto, joinGrace: 45s }
    calico-ipip: { idle: 11m, reviewAfter: false }
    calico-install: { settle: 2m }
    restart-stuck-ingress: { mode: observe }
tokens:
  - { name: on-call, role: operator, token: "${OPERATOR_TOKEN}" }
runbooks: [runbook.yaml]
