apiVersion: 1
providers:
  - name: Octrail
    type: file
    options:
      path: /etc/grafana/dashboards
