"""Real servers: S3 (SeaweedFS), MLflow, and a Ray cluster of three hosts."""

import os
import secrets
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from pyarrow import fs

from serve.runtime.ingress import HAPROXY
from tests.processes import BIN, Command, answers, wait_until
from tests.support import missing_service
from workflows.cluster.ports import free_port

API_KEY = "test-key"
KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}


def relay(folder, address, port, host=None):
    program = [*(host.shell_in("/") if host else []), sys.executable, "-I", Path(__file__).with_name("relay.py")]
    command = Command(folder, address, port, program=program)
    command.wait_for("relaying")
    return command


def start_s3(folder, address):
    if not (weed := shutil.which("weed")):
        missing_service("no S3 server: put SeaweedFS's `weed` on the PATH")
    roles = [f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = {role: free_port() for role in roles}
    options = [f"-ip={address}", f"-dir={folder}", "-master.telemetry=false", "-master.electionTimeout=1s", "-s3"]
    options += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=100MiB"]
    server = Command(
        folder, "server", *options, *(f"-{role}={port}" for role, port in ports.items()), program=[weed], **KEYS
    )
    return server, f"http://{address}:{ports['s3.port']}"


def create_bucket(url, name):
    wait_until(lambda: answers(url), "S3")
    fs.S3FileSystem(endpoint_override=url, region="us-east-1", allow_bucket_creation=True).create_dir(name)


class Mlflow:
    def __init__(self, folder, address):
        self._folder, self._address, self._port = folder, address, free_port()
        self.url = f"http://{address}:{self._port}"

    def start(self):
        stores = [
            "--backend-store-uri",
            f"sqlite:///{self._folder}/mlflow.db",
            "--artifacts-destination",
            "s3://test/mlflow",
        ]
        self.server = Command(
            self._folder,
            *("server", "--host", self._address, "--port", self._port, "--workers", 1, *stores),
            program=[BIN / "mlflow"],
            MLFLOW_S3_ENDPOINT_URL=os.environ["AWS_ENDPOINT_URL"],
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        )

    def wait(self):
        wait_until(lambda: answers(f"{self.url}/health"), "MLflow")


class RayCluster(ExitStack):
    """A head without CPUs, and two workers with one each."""

    def __init__(self, network, folder, scratch):
        super().__init__()
        self._network, self._folder, self._scratch = network, folder, scratch
        self.variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16), "TMPDIR": scratch}

    def start(self, hidden, **variables):
        """Starts the nodes with the image's settings for Serve. The workers cannot see the hidden folder."""
        self.head = self._network.add_host(2, ["/tmp/haproxy-serve"])
        self.workers = [self._network.add_host(number, ["/tmp/haproxy-serve", hidden]) for number in (3, 4)]
        self.address, self.dashboard = f"{self.head.address}:6379", f"http://{self.head.address}:8265"
        as_head = ["--head", "--num-cpus=0", "--dashboard-host=0.0.0.0"]
        self.nodes = {self.head: self._start_node(self.head, as_head, variables)}
        for host in self.workers:
            self.nodes[host] = self._start_node(host, [f"--address={self.address}", "--num-cpus=1"], variables)

    def _start_node(self, host, options, variables):
        # Without that file, the head would probe cloud metadata addresses.
        script = 'echo {} >ray_bootstrap_config.yaml && exec ray start --block "$@" >&2'
        node = Command(
            self._folder,
            *options,
            f"--node-ip-address={host.address}",
            f"--object-store-memory={100 * 2**20}",
            program=[*host.shell_in(self._scratch), "sh", "-c", script, "--"],
            HOME=self._scratch,
            PATH=f"{BIN}:{os.environ['PATH']}",
            RAY_health_check_period_ms=1000,
            RAY_health_check_timeout_ms=5000,
            **HAPROXY | self.variables | variables,
        )
        self.enter_context(node).wait_for("block forever")
        return node
