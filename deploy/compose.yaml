# The whole stack on one host. It listens on loopback until LISTEN_ON names the host's private address.
# For a cluster elsewhere, start only its services: `docker compose up mlflow postgres elasticsearch`.
services:
  ray:
    image: copydesk:0.1.0
    build: ..
    restart: unless-stopped
    # Without that file, Ray would probe cloud metadata addresses.
    command:
      - sh
      - -c
      - echo {} >~/ray_bootstrap_config.yaml && exec ray start --head --block --dashboard-host=0.0.0.0
    environment:
      RAY_AUTH_MODE: token
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?Choose a token for Ray}
      COPYDESK_HOME: /data
      COPYDESK_API_KEY: ${COPYDESK_API_KEY:-}
      MLFLOW_TRACKING_URI: http://mlflow:5000
      COPYDESK_DATABASE_URL: postgresql://copydesk@postgres/copydesk
      PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for PostgreSQL}
      COPYDESK_ES_USER: elastic # This is for `--knowledge http://elasticsearch:9200`.
      COPYDESK_ES_PASSWORD: ${ELASTIC_PASSWORD:-}
    ports: ["${LISTEN_ON:-127.0.0.1}:8265:8265", "${LISTEN_ON:-127.0.0.1}:8000:8000"]
    volumes: [copydesk:/data]
    shm_size: 4gb
    depends_on: [mlflow, postgres]

  mlflow:
    image: ghcr.io/mlflow/mlflow:v3.18.2
    restart: unless-stopped
    command: >
      mlflow server --host 0.0.0.0 --port 5000
      --backend-store-uri sqlite:////data/mlflow.db --artifacts-destination /data/artifacts
    environment:
      # MLflow answers 403 under any other name. MLFLOW_HOSTS adds some, as NAME:5000.
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,127.0.0.1:5000,localhost:5000,${LISTEN_ON:-127.0.0.1}:5000,${MLFLOW_HOSTS:-mlflow}
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports: ["${LISTEN_ON:-127.0.0.1}:5000:5000"]
    volumes: [mlflow:/data]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: copydesk
      POSTGRES_DB: copydesk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for PostgreSQL}
    ports: ["${LISTEN_ON:-127.0.0.1}:5432:5432"]
    volumes: [postgres:/var/lib/postgresql]

  # Only KOBE's knowledge needs this. Without ELASTIC_PASSWORD, nobody can log in.
  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.1.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:-}
      ES_JAVA_OPTS: -Xms2g -Xmx2g
    ports: ["${LISTEN_ON:-127.0.0.1}:9200:9200"]
    volumes: [elasticsearch:/usr/share/elasticsearch/data]

volumes:
  copydesk:
  mlflow:
  postgres:
  elasticsearch:
