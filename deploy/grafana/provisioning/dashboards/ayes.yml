apiVersion: 1
providers:
  - name: Ayes
    type: file
    options:
      path: /etc/grafana/dashboards
