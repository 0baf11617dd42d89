"""What copydesk reads from environment variables, and the defaults it gives its libraries through them."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from serve.models import Models

if TYPE_CHECKING:
    from workflows.storage import Location

_LIBRARY_DEFAULTS = {
    # Nothing phones home.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # A dead MLflow server is reported in seconds, not minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    # Copydesk reports progress itself.
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "RAY_BACKEND_LOG_LEVEL": "fatal",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # Each checkpoint waits for one poll of the workers.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
}


def set_library_defaults() -> None:
    """Call before importing Ray or MLflow, which read these once. The user's own values win."""
    for name, value in _LIBRARY_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if ray_address() is None:
        # Without these, a local Ray and gloo would listen on the machine's LAN address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        if Path("/sys/class/net/lo").exists():
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")


def home() -> Path:
    return Path(os.environ.get("COPYDESK_HOME") or ".copydesk").expanduser().resolve()


def storage() -> "Location":
    """Where prepared data, checkpoints and unfinished predictions go. On a cluster, every node must reach it."""
    from workflows.storage import Location  # pyarrow would slow `--help`

    return Location.parse(os.environ.get("COPYDESK_STORAGE") or home())


def ray_address() -> str | None:
    """The cluster to join, or None to start a local Ray."""
    address = os.environ.get("RAY_ADDRESS")
    return None if address in (None, "", "local") else address


def models() -> Models:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    if uri and uri.startswith("sqlite:///"):  # Ray's workers have another working folder
        uri = f"sqlite:///{Path(uri.removeprefix('sqlite:///')).resolve()}"
    return Models(home(), uri)
