# What to add to an Alertmanager's own config. `on-call` stands for the receiver that you have now.
route:
  receiver: on-call
  routes:
    # First, and with no matcher: kubemend knows an alert about a node or the network by its labels.
    - receiver: kubemend
      continue: true
      group_by: [cluster, alertname]
      group_wait: 5s
      group_interval: 30s
      repeat_interval: 1h
      routes:
        # Its absence is how kubemend tells a dead Alertmanager from a quiet one.
        - matchers: [alertname = Watchdog]
          repeat_interval: 2m

    # Your own routes go here.

    # The top-level receiver gets only alerts that match no route, and now they all match one.
    - receiver: on-call

receivers:
  - name: on-call
  - name: kubemend
    webhook_configs:
      - url: http://kubemend.kubemend.svc:9750/webhooks/alertmanager
        # A group that is too large to take would be refused for as long as it fires.
        max_alerts: 2000
        http_config:
          authorization:
            credentials_file: /etc/alertmanager/secrets/kubemend/sender-token
