apiVersion: 1
providers:
  - name: fraud-worker
    type: file
    options:
      path: /etc/grafana/dashboards
