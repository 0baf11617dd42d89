"""Real servers on loopback: S3 (SeaweedFS), MLflow, and a Ray cluster of two nodes."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from pyarrow import fs

from tests.processes import Command, wait_until
from tests.support import missing_service
from workflows.commands.serve import free_port

BIN = Path(sys.executable).parent
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}

# `ray start` would listen on the LAN address, and refuses to join a cluster that is on loopback only.
_NODE = """
import sys, threading
from ray._private.node import Node
from ray._private.parameter import RayParams
role, port, dashboard, scratch = sys.argv[1:]
# In one folder, each node would replace the other's copy of a job's code.
scratch = f"{scratch}/{role[0]}"
common = dict(num_cpus=1, object_store_memory=100 * 2**20, temp_dir=scratch, dashboard_agent_listen_port=0)
if role == "head":
    ports = dict(gcs_server_port=int(port), dashboard_port=int(dashboard))
    node = Node(RayParams(include_dashboard=True, **ports, **common), head=True)
else:
    node = Node(RayParams(gcs_address=f"127.0.0.1:{port}", **common), head=False)
# `ray start` leaves this file too. By it, a job tells its own cluster from any other Ray on the machine.
open(f"{scratch}/ray_current_cluster", "w").write(f"127.0.0.1:{port}")
print("node is up", file=sys.stderr, flush=True)
threading.Event().wait()
"""


def answers(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).status_code < 500


def require_own_mounts():
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        missing_service("this test mounts a disk of its own, which needs root")


def start_s3(folder):
    if not (weed := shutil.which("weed")):
        missing_service("no S3 server: put SeaweedFS's `weed` on the PATH")
    roles = [f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = {role: free_port() for role in roles}
    options = ["-ip=127.0.0.1", f"-dir={folder}", "-master.telemetry=false", "-master.electionTimeout=1s", "-s3"]
    options += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=100MiB"]
    server = Command(
        folder, "server", *options, *(f"-{role}={port}" for role, port in ports.items()), program=[weed], **KEYS
    )
    return server, f"http://127.0.0.1:{ports['s3.port']}"


def create_bucket(url, name):
    wait_until(lambda: answers(url), "S3")
    fs.S3FileSystem(endpoint_override=url, region="us-east-1", allow_bucket_creation=True).create_dir(name)


class Mlflow:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self):
        stores = [
            "--backend-store-uri",
            f"sqlite:///{self._folder}/mlflow.db",
            "--artifacts-destination",
            "s3://test/mlflow",
        ]
        self.server = Command(
            self._folder,
            *("server", "--host", "127.0.0.1", "--port", self._port, "--workers", 1, *stores),
            program=[BIN / "mlflow"],
            MLFLOW_S3_ENDPOINT_URL=os.environ["AWS_ENDPOINT_URL"],
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        )

    def wait(self):
        wait_until(lambda: answers(f"{self.url}/health"), "MLflow")


class RayCluster:
    """The second node cannot see `private`, just as another machine could not."""

    def __init__(self, folder, private, scratch):
        self._folder, self._private = folder, private
        port, dashboard = free_port(), free_port()
        self._arguments = (port, dashboard, scratch)
        self.address, self.dashboard = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}"
        self.variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # or the head would probe cloud metadata addresses

    def start(self, role):
        hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {self._private} && exec "$@"', "--"]
        return Command(
            self._folder,
            *(role, *self._arguments),
            program=[*(hide if role == "worker" else []), sys.executable, "-c", _NODE],
            HOME=self._folder,
            PATH=f"{BIN}:{os.environ['PATH']}",
            RAY_health_check_period_ms=1000,
            **self.variables,
        )
