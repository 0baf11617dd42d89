# MLflow and Elasticsearch on one host. They listen on loopback until LISTEN_ON names its private address.
services:
  mlflow:
    image: ghcr.io/mlflow/mlflow:v3.18.2
    restart: unless-stopped
    command: >
      mlflow server --host 0.0.0.0 --port 5000
      --backend-store-uri sqlite:////data/mlflow.db --artifacts-destination /data/artifacts
    environment:
      MLFLOW_SERVER_ALLOWED_HOSTS: ${MLFLOW_HOSTS:-localhost:5000,127.0.0.1:5000}
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports: ["${LISTEN_ON:-127.0.0.1}:5000:5000"]
    volumes: [mlflow:/data]

  elasticsearch:
    image: docker.elastic.co/elasticsearch/elasticsearch:9.1.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?Choose a password for the user elastic}
      ES_JAVA_OPTS: -Xms2g -Xmx2g
    ports: ["${LISTEN_ON:-127.0.0.1}:9200:9200"]
    volumes: [elasticsearch:/usr/share/elasticsearch/data]

volumes:
  mlflow:
  elasticsearch:
