# Three nodes, Prometheus and Grafana, for trying Octrail on one machine. Nothing here
# asks for a token, so ports are published on loopback only. See docs/deployment.md.
name: octrail

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    OCTRAIL_DATA: /var/lib/octrail/data
    OCTRAIL_LISTEN: 0.0.0.0:7420
    OCTRAIL_JOIN: n1:7420,n2:7420,n3:7420
    OCTRAIL_MEMORY: 512MiB
    OCTRAIL_INSECURE: "true"
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7421/readyz"]
    interval: 5s
    start_period: 1m
  mem_limit: 768m
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 1m
  restart: unless-stopped

services:
  n1:
    <<: *node
    command: [serve, --name=n1, --advertise=n1]
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421"]
    volumes: ["n1:/var/lib/octrail"]
  n2:
    <<: *node
    command: [serve, --name=n2, --advertise=n2]
    ports: ["127.0.0.1:7430:7420", "127.0.0.1:7431:7421"]
    volumes: ["n2:/var/lib/octrail"]
  n3:
    <<: *node
    command: [serve, --name=n3, --advertise=n3]
    ports: ["127.0.0.1:7440:7420", "127.0.0.1:7441:7421"]
    volumes: ["n3:/var/lib/octrail"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # to look; the user admin, with the password admin, may edit
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/octrail.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/octrail.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/octrail.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/octrail.json:ro
    restart: unless-stopped

volumes: {n1: {}, n2: {}, n3: {}, prometheus: {}}
