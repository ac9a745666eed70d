rule_files: [notices.rules.yaml]
tests:
  - name: the first refusal of a route fires, and then clears
    interval: 1m
    input_series:
      - series: kubemend_notices_total{route="on-call", result="refused"}
        values: _x20 1x40
      - series: kubemend_notices_total{route="on-call", result="sent"}
        values: 1+1x60
    alert_rule_test:
      - alertname: KubemendNoticeRefused
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, route: on-call, result: refused }
            exp_annotations:
              summary: The receiver of route on-call refused a notice
              description: It is not sent again. kubemend's log and the incident's journal have the reason.
              runbook_url: docs/notifications.md#when-a-notification-does-not-arrive
      - alertname: KubemendNoticeRefused
        eval_time: 50m

  - name: one connected replica is enough
    interval: 1m
    input_series:
      - series: kubemend_slack_socket_connected{job="kubemend", instance="a"}
        values: 0x30
      - series: kubemend_slack_socket_connected{job="kubemend", instance="b"}
        values: 1x10 0x20
    alert_rule_test:
      - alertname: KubemendSlackDisconnected
        eval_time: 10m
      - alertname: KubemendSlackDisconnected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: kubemend }
            exp_annotations:
              summary: kubemend has no Socket Mode connection to Slack
              description: Buttons and commands in Slack do nothing. The console and the CLI still work.
              runbook_url: docs/notifications.md#slack
