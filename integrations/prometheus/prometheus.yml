# On each node:  GPUWHY_TOKEN=$(cat gpuwhy.token) gpuwhy serve --listen 0.0.0.0 --port 5000 -i 1
rule_files:
  - alerts.yml # beside this file

scrape_configs:
  - job_name: gpuwhy
    scrape_interval: 5s
    authorization:
      credentials_file: gpuwhy.token # beside this file
    static_configs:
      - targets: ["localhost:5000"]
