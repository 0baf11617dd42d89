"""One cluster for all these tests. It takes a while to start."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from serve.registry.store import ModelStore
from tests.e2e.cluster.services import KEYS, Mlflow, RayCluster, create_bucket, require_own_mounts, start_s3
from tests.processes import Command
from workflows.storage import Location


@dataclass
class Cluster:
    ray: RayCluster
    mlflow: Mlflow
    head: Command
    worker: Command
    private: Path  # only the head sees this
    storage = "s3://test/copydesk"

    @property
    def variables(self):
        return {**self.ray.variables, "MLFLOW_TRACKING_URI": self.mlflow.url, "COPYDESK_STORAGE": self.storage}

    @property
    def models(self):
        return ModelStore(self.private / "tests", self.mlflow.url)

    def run(self, *arguments, **variables):
        """A command on the head node."""
        variables = {"RAY_ADDRESS": self.ray.address, "COPYDESK_HOME": self.private, **self.variables, **variables}
        return Command(self.private, *arguments, **variables)

    def finish(self, *arguments, **variables):
        with self.run(*arguments, **variables) as command:
            return command.outcome()


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, made_up):
    require_own_mounts()
    folder = tmp_path_factory.mktemp
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        s3, url = start_s3(folder("s3"))
        stack.enter_context(s3)
        # Without the last two, AWS's libraries would ask outside for a region and for credentials.
        aws = {**KEYS, "AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        for name, value in aws.items():
            patch.setenv(name, value)
        mlflow, private = Mlflow(folder("mlflow")), folder("private")
        mlflow.start()
        stack.callback(lambda: mlflow.server.kill())
        ray = RayCluster(folder("ray"), private, stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        head = stack.enter_context(ray.start("head"))
        head.wait_for("node is up")
        cluster = Cluster(ray, mlflow, head, ray.start("worker"), private)
        stack.callback(lambda: cluster.worker.kill())
        create_bucket(url, "test")
        for name in ("news", "later_news", "shop"):
            (Location.parse("s3://test/data") / name).upload(made_up / name)
        cluster.worker.wait_for("node is up")
        mlflow.wait()
        yield cluster
