"""Reads copydesk's environment variables, and gives its libraries their defaults through others."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from modeling.cpu.variables import SPIN_BRIEFLY
from serve.registry.store import MLFLOW_DEFAULTS, ModelStore

if TYPE_CHECKING:
    from serve.db.engine import Database
    from workflows.storage import Location

REPORTS = "reports"

_RAY_DEFAULTS = {
    # Nothing phones home.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    # Copydesk reports progress itself.
    "RAY_BACKEND_LOG_LEVEL": "fatal",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # The service's log lines stay whole JSON.
    "RAY_DISABLE_WORKER_LOG_PREFIX": "1",
    "RAY_DEDUP_LOGS": "0",
    # Each checkpoint waits for one poll of the workers.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    # This saves starting a process. A run that loses a node goes on from its checkpoint anyway.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


def set_library_defaults() -> None:
    """Sets the libraries' environment variables, unless the user has set them.

    Call this before importing Ray, MLflow, Matplotlib or torch, which read them once.
    """
    for name, value in (_RAY_DEFAULTS | MLFLOW_DEFAULTS | SPIN_BRIEFLY).items():
        os.environ.setdefault(name, value)
    # Otherwise Matplotlib would write its font cache into the user's home.
    os.environ.setdefault("MPLCONFIGDIR", str(home() / "matplotlib"))
    if ray_address() is None:
        # Without these, a local Ray and gloo would listen on the machine's LAN address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        if Path("/sys/class/net/lo").exists():
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")


def isolate_in(folder: Path) -> None:
    """Makes this process use a local Ray and a database in this folder, whatever is configured. Call it before Ray."""
    os.environ.pop("RAY_ADDRESS", None)
    os.environ["COPYDESK_DATABASE_URL"] = f"sqlite:///{folder / 'newsroom.db'}"
    set_library_defaults()


def home() -> Path:
    return models().home


def report_file(model: str) -> Path:
    return home() / REPORTS / f"{model}.html"


def storage() -> "Location":
    """Returns where prepared data, checkpoints and unfinished predictions go. A cluster's nodes must all reach it."""
    from workflows.storage import Location  # Importing pyarrow would slow `--help`.

    return Location.parse(os.environ.get("COPYDESK_STORAGE") or home())


def database() -> "closing[Database]":
    """Opens the server's database for a `with` block."""
    from serve.db.engine import Database, database_url  # Importing SQLAlchemy would slow `--help`.

    return closing(Database.open(database_url(home())))


def ray_address() -> str | None:
    """Returns the address of the cluster to join, or None to start a local Ray."""
    address = os.environ.get("RAY_ADDRESS")
    return None if address in (None, "", "local") else address


def models() -> ModelStore:
    return ModelStore.from_environment()


def ends_with_the_job(path: Path) -> bool:
    """Tells whether a path is in the folder that Ray made for this job's code, and deletes after it."""
    return "working_dir_files" in Path.cwd().parts and path.resolve().is_relative_to(Path.cwd())
