# For compose.yaml. docs/monitoring.md has the settings for a cluster with TLS and tokens.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: octrail
    static_configs:
      - targets: ["n1:7421", "n2:7421", "n3:7421"]
