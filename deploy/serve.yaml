# `serve deploy deploy/serve.yaml`, on nodes of the Dockerfile's image that have COPYDESK_API_KEY.
http_options:
  host: 0.0.0.0 # HAProxy must reach the gateways on other nodes. Without a key, the application refuses to start.
  port: 8000
logging_config:
  enable_access_log: false # Ray's own lines have paths, which can name readers.
applications:
  - name: copydesk
    import_path: serve.deployment:build
    args:
      nrms: nrms@champion
      kobe: kobe@champion
