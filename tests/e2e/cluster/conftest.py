"""One cluster for all these tests. It takes a while to start."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from serve.registry.store import ModelStore
from tests.e2e.cluster.hosts import Network
from tests.e2e.cluster.services import API_KEY, KEYS, Mlflow, RayCluster, create_bucket, start_s3
from tests.postgres import Postgres
from tests.processes import COPYDESK, Command
from workflows.storage import Location

STORAGE = "s3://test/copydesk"


@dataclass
class Cluster:
    network: Network
    ray: RayCluster
    mlflow: Mlflow
    private: Path  # Of the hosts, only the head sees this.
    variables: dict
    storage = STORAGE

    @property
    def models(self):
        return ModelStore(self.private / "tests", self.mlflow.url)

    def run(self, *arguments, program=COPYDESK, folder=None, **variables):
        """A command on the head."""
        variables = {"RAY_ADDRESS": self.ray.address, "COPYDESK_HOME": self.private, **self.variables, **variables}
        on_head = self.ray.head.shell_in(folder or self.private)
        return Command(self.private, *arguments, program=[*on_head, *program], **variables)

    def finish(self, *arguments, **options):
        with self.run(*arguments, **options) as command:
            return command.outcome()


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, made_up):
    folder = tmp_path_factory.mktemp
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        network = stack.enter_context(Network(folder("hosts"), scratch))
        s3, url = start_s3(folder("s3"), network.address)
        stack.enter_context(s3)
        # Without the last two, AWS's libraries would ask outside for a region and for credentials.
        aws = {**KEYS, "AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        for name, value in aws.items():
            patch.setenv(name, value)
        mlflow = Mlflow(folder("mlflow"), network.address)
        mlflow.start()
        stack.callback(lambda: mlflow.server.kill())
        postgres = Postgres(network.address)
        stack.callback(postgres.remove)

        services = {
            "MLFLOW_TRACKING_URI": mlflow.url,
            "COPYDESK_STORAGE": STORAGE,
            "COPYDESK_DATABASE_URL": postgres.new_database(),
        }
        ray = stack.enter_context(RayCluster(network, folder("ray"), scratch))
        ray.start(hidden=tmp_path_factory.getbasetemp(), COPYDESK_API_KEY=API_KEY, **services)
        create_bucket(url, "test")
        for name in ("news", "later_news", "shop"):
            (Location.parse("s3://test/data") / name).upload(made_up / name)
        mlflow.wait()
        yield Cluster(network, ray, mlflow, folder("private"), ray.variables | services)
