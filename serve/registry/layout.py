"""Names what the registry keeps under COPYDESK_HOME when MLflow has no server."""

DATABASE = "mlflow.db"
ARTIFACTS = "artifacts"
