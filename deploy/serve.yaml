# `serve deploy deploy/serve.yaml`. The cluster's nodes need copydesk, MLFLOW_TRACKING_URI and COPYDESK_DATABASE_URL.
http_options:
  host: 127.0.0.1 # Ray's default here is 0.0.0.0, which needs COPYDESK_API_KEY on the head node
  port: 8000
applications:
  - name: copydesk
    import_path: serve.deployment:build
    args:
      nrms: nrms@champion
      kobe: kobe@champion
