global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - service-alerts.yml
  - detection-alerts.yml

scrape_configs:
  # One job for each deployment. A service's name resolves to every one of its containers.
  - job_name: fraud-worker
    dns_sd_configs:
      - names: [scorer, learner]
        type: A
        port: 9108
        refresh_interval: 10s
