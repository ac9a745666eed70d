groups:
  - name: kubemend-notices
    rules:
      # A route's counter is born at 1, which increase() alone would miss.
      - alert: KubemendNoticeRefused
        expr: |
          increase(kubemend_notices_total{result="refused"}[15m]) > 0
          or (kubemend_notices_total{result="refused"} unless kubemend_notices_total offset 15m)
        labels:
          severity: warning
        annotations:
          summary: "The receiver of route {{ $labels.route }} refused a notice"
          description: It is not sent again. kubemend's log and the incident's journal have the reason.
          runbook_url: docs/notifications.md#when-a-notification-does-not-arrive

      - alert: KubemendSlackDisconnected
        expr: max by (cluster, namespace, job) (kubemend_slack_socket_connected) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: kubemend has no Socket Mode connection to Slack
          description: Buttons and commands in Slack do nothing. The console and the CLI still work.
          runbook_url: docs/notifications.md#slack
