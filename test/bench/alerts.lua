-- For wrk: one distinct alert a request, as Alertmanager sends it. Its argument names the run.
local body = [[{"version":"4","status":"firing","receiver":"kubemend","groupKey":"{}:{alertname=\"KubeNodeUnreachable\"}",
"truncatedAlerts":0,"groupLabels":{"alertname":"KubeNodeUnreachable"},"commonLabels":{},"commonAnnotations":{},
"externalURL":"http://alertmanager.example:9093","alerts":[{"status":"firing","labels":{"alertname":"KubeNodeUnreachable",
"node":"n%d","severity":"warning","job":"kube-state-metrics","namespace":"monitoring","serial":"%s-%d"},
"annotations":{"summary":"Node is unreachable.","description":"The node is unreachable and some workloads may be rescheduled."},
"startsAt":"2026-01-01T00:00:00.000Z","endsAt":"0001-01-01T00:00:00Z","generatorURL":"http://prometheus.example:9090/graph",
"fingerprint":"0123456789abcdef"}]}]]
local run, sent = "", 0

function init(args)
  run = args[1]
end

function request()
  sent = sent + 1
  return wrk.format("POST", nil, nil, string.format(body, sent % 100 + 1, run, sent))
end
